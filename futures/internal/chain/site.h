// A *site* is the line of the user's code that made some work. Errors, dumps
// and traces name it. Work that erelong makes for itself has an empty site.

#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_SITE_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_SITE_H_

#include <atomic>
#include <cstring>
#include <source_location>
#include <string>

#include "absl/status/status.h"

namespace erelong::internal {

inline bool IsKnown(std::source_location site) { return site.line() != 0; }

// "file:line".
std::string Where(std::source_location site);

// `error`, with `site` after its message. It keeps its code and its payloads.
absl::Status At(std::source_location site, absl::Status error);

// A value that only reports read, at any time and from any thread. It orders
// nothing, so it costs a plain store, and the explorer does not schedule it.
template <typename T>
class Hint {
 public:
  constexpr Hint() = default;

  T get() const { return value_.load(std::memory_order_relaxed); }
  void set(T value) { value_.store(value, std::memory_order_relaxed); }

 private:
  std::atomic<T> value_{T()};
};

// Where the functions of one type are attached. An inline stage outside any
// request has no room for its site, but a lambda's type is all but as telling.
class SiteOfType {
 public:
  void Note(std::source_location site) {
    const std::source_location first = first_.get();
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): it is a pointer.
    if (std::memcmp(&first, &site, sizeof site) != 0 && !several_.get())
        [[unlikely]] {
      NoteOther(site);
    }
  }

  // As Thrown(), for a function of this type.
  absl::Status Thrown(absl::Status error) const;

 private:
  void NoteOther(std::source_location site);

  Hint<std::source_location> first_;
  Hint<bool> several_;
};

template <typename Fn>
inline constinit SiteOfType site_of;

// `error`, which an exception became, with the site of the running function or
// else `fallback`. A status that the application chose is left as it is.
absl::Status Thrown(absl::Status error, std::source_location fallback = {});

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_SITE_H_
