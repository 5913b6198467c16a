// Stands in for base/platform.h, which documents these names. Every operation
// goes through the explorer, with its caller's site for the trace.

#ifndef ERELONG_TESTS_EXPLORE_PLATFORM_H_
#define ERELONG_TESTS_EXPLORE_PLATFORM_H_

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "tests/explore/engine/runtime.h"

namespace erelong::internal {

template <typename T>
class Atomic {
  using Order = std::memory_order;
  using Site = explore::Site;
  static constexpr Order kSeqCst = std::memory_order_seq_cst;

 public:
  // NOLINTNEXTLINE(google-explicit-constructor): as std::atomic.
  constexpr Atomic(T value = T()) : cell_{.value = ToBits(value)} {}
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;
  ~Atomic() { explore::Destroy(cell_); }

  T load(Order order = kSeqCst, Site site = Site::current()) const {
    return FromBits(explore::Load(cell_, order, site));
  }

  void store(T value, Order order = kSeqCst, Site site = Site::current()) {
    explore::Store(cell_, ToBits(value), order, site);
  }

  T exchange(T value, Order order = kSeqCst, Site site = Site::current()) {
    return Update(order, site, [value](T) { return value; });
  }

  T fetch_add(T value, Order order = kSeqCst, Site site = Site::current()) {
    return Update(order, site, [value](T old) { return old + value; });
  }

  T fetch_sub(T value, Order order = kSeqCst, Site site = Site::current()) {
    return Update(order, site, [value](T old) { return old - value; });
  }

  T fetch_or(T value, Order order = kSeqCst, Site site = Site::current()) {
    return Update(order, site, [value](T old) { return old | value; });
  }

  T fetch_and(T value, Order order = kSeqCst, Site site = Site::current()) {
    return Update(order, site, [value](T old) { return old & value; });
  }

  bool compare_exchange_strong(T& expected, T desired, Order success,
                               Order failure, Site site = Site::current()) {
    return Swap(/*weak=*/false, expected, desired, success, failure, site);
  }

  bool compare_exchange_strong(T& expected, T desired, Order order = kSeqCst,
                               Site site = Site::current()) {
    return Swap(/*weak=*/false, expected, desired, order, order, site);
  }

  bool compare_exchange_weak(T& expected, T desired, Order success,
                             Order failure, Site site = Site::current()) {
    return Swap(/*weak=*/true, expected, desired, success, failure, site);
  }

  bool compare_exchange_weak(T& expected, T desired, Order order = kSeqCst,
                             Site site = Site::current()) {
    return Swap(/*weak=*/true, expected, desired, order, order, site);
  }

  explore::Cell& cell() { return cell_; }

 private:
  static constexpr uint64_t ToBits(T value) {
    if constexpr (std::is_pointer_v<T>) {
      return value == nullptr ? 0 : reinterpret_cast<uintptr_t>(value);
    } else {
      return static_cast<uint64_t>(value);
    }
  }

  static T FromBits(uint64_t bits) {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(bits);  // NOLINT(performance-no-int-to-ptr)
    } else {
      return static_cast<T>(bits);
    }
  }

  template <typename Change>
  T Update(Order order, Site site, Change change) {
    const T old = FromBits(explore::BeginUpdate(cell_, site));
    explore::CommitUpdate(cell_, ToBits(change(old)), order);
    return old;
  }

  bool Swap(bool weak, T& expected, T desired, Order success, Order failure,
            Site site) {
    const T old = FromBits(explore::BeginUpdate(cell_, site));
    if (old == expected && !(weak && explore::FailsSpuriously())) {
      explore::CommitUpdate(cell_, ToBits(desired), success);
      return true;
    }
    explore::AbandonUpdate(cell_, failure);
    expected = old;
    return false;
  }

  explore::Cell cell_;
};

using Nanos = int64_t;
inline constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

inline Nanos MonotonicNow(explore::Site site = explore::Site::current()) {
  return explore::Now(site);
}

inline bool HasSteadyCycleCount() { return false; }
inline uint64_t CycleCount() { return 0; }

inline void WaitWhile(Atomic<uint32_t>& word, uint32_t expected,
                      Nanos deadline = kNever,
                      explore::Site site = explore::Site::current()) {
  explore::Wait(word.cell(), expected, deadline, site);
}

inline void Wake(Atomic<uint32_t>* word, int count = 1,
                 explore::Site site = explore::Site::current()) {
  // A cast, since the word may be destroyed.
  explore::Wake(reinterpret_cast<explore::Cell*>(word), count, site);
}

inline void Backoff(int /*attempt*/,
                    explore::Site site = explore::Site::current()) {
  explore::Spin(site);
}

// A program may raise this. With one core, idle workers do not poll.
inline constinit int usable_cores = 1;
inline int UsableCores() { return usable_cores; }

struct [[maybe_unused]] ProcessWideThreads {};

class Thread {
 public:
  using Body = absl::AnyInvocable<void() &&>;

  static absl::StatusOr<Thread> Start(std::string_view /*name*/, Body body) {
    return Thread(explore::Spawn(Run, new Body(std::move(body))));
  }

  void Join(explore::Site site = explore::Site::current()) const {
    explore::Join(id_, site);
  }
  void Detach() const {}
  bool IsCurrent() const { return id_ == explore::CurrentThread(); }

 private:
  explicit Thread(int id) : id_(id) {}

  static void Run(void* argument) {
    const std::unique_ptr<Body> body(static_cast<Body*>(argument));
    std::move (*body)();
  }

  int id_;
};

}  // namespace erelong::internal

#endif  // ERELONG_TESTS_EXPLORE_PLATFORM_H_
