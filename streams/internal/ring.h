#ifndef ERELONG_STREAMS_INTERNAL_RING_H_
#define ERELONG_STREAMS_INTERNAL_RING_H_

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace erelong::streams_internal {

// A queue that, unlike std::deque, stops allocating once it has been full.
template <typename T>
class Ring {
 public:
  Ring() = default;
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t index) { return *Slot(index); }

  void PushBack(T&& item) {
    MakeRoom();
    Slot(size_).emplace(std::move(item));
    ++size_;
  }

  void PopFront() {
    Slot(0).reset();
    ++first_;
    --size_;
  }

 private:
  // The number of slots is a power of two, so `first_` may wrap around.
  std::optional<T>& Slot(size_t index) {
    return slots_[(first_ + index) & (slots_.size() - 1)];
  }

  void MakeRoom() {
    if (size_ < slots_.size()) return;
    std::vector<std::optional<T>> larger(std::max<size_t>(4, 2 * size_));
    for (size_t i = 0; i < size_; ++i) larger[i].emplace(std::move(*Slot(i)));
    slots_.swap(larger);
    first_ = 0;
  }

  std::vector<std::optional<T>> slots_;
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_RING_H_
