#ifndef ERELONG_STREAMS_INTERNAL_RETURNS_H_
#define ERELONG_STREAMS_INTERNAL_RETURNS_H_

#include <algorithm>
#include <cstdint>
#include <list>
#include <optional>
#include <utility>

namespace erelong::streams_internal {

// Items that were handed out and came back. They go out again in the order of
// their places in the stream, whatever the order in which they came.
template <typename T>
class Returns {
 public:
  bool empty() const { return entries_.empty(); }

  void Put(T&& item, uint64_t place) {
    const auto later = std::find_if(
        entries_.begin(), entries_.end(),
        [place](const Entry& entry) { return entry.place > place; });
    entries_.emplace(later, std::move(item), place);
  }

  // Gives the item's place.
  uint64_t TakeFirst(std::optional<T>& out) {
    const uint64_t place = entries_.front().place;
    out.emplace(std::move(entries_.front().item));
    entries_.pop_front();
    return place;
  }

 private:
  struct Entry {
    Entry(T&& given, uint64_t at) : item(std::move(given)), place(at) {}

    T item;
    uint64_t place;
  };

  std::list<Entry> entries_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_RETURNS_H_
