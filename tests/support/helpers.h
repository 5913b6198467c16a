// Small tools that many tests share.

#ifndef ERELONG_TESTS_SUPPORT_HELPERS_H_
#define ERELONG_TESTS_SUPPORT_HELPERS_H_

#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/base/config.h"
#include "absl/log/absl_check.h"
#include "absl/status/status.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "erelong/futures/future.h"

namespace erelong {

// Sanitizers are slow, and hold on to memory that was freed.
#if defined(ABSL_HAVE_THREAD_SANITIZER) || defined(ABSL_HAVE_ADDRESS_SANITIZER)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

constexpr int Scaled(int count) { return kSanitized ? count / 20 : count; }

inline int64_t ResidentBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  ABSL_CHECK(std::ifstream("/proc/self/statm") >> mapped >> resident);
  return resident * getpagesize();
}

inline absl::Duration Ms(int64_t count) { return absl::Milliseconds(count); }

// An error that the library never makes itself.
inline absl::Status Boom() { return absl::DataLossError("boom"); }

// Calls `fn` when its last copy is destroyed.
template <typename Fn>
std::shared_ptr<void> OnDestroy(Fn fn) {
  return {nullptr, [fn = std::move(fn)](void*) mutable { fn(); }};
}

// A promise and its future, with a hook that records its calls.
template <typename T = int>
struct Work {
  Work() {
    std::tie(promise, future) = MakePromise<T>();
    promise.OnCancel([heard = reasons](absl::Status reason) {
      heard->push_back(std::move(reason));
    });
  }

  Future<T> Take() { return std::move(future); }

  std::shared_ptr<std::vector<absl::Status>> reasons =
      std::make_shared<std::vector<absl::Status>>();
  Promise<T> promise;
  Future<T> future;
};

// Holds one thread until Open(). It must outlive that thread's call.
class Gate {
 public:
  void Block() {
    reached_.Notify();
    opened_.WaitForNotification();
  }
  void WaitUntilReached() const { reached_.WaitForNotification(); }
  void Open() { opened_.Notify(); }

  void Occupy(Executor executor) {
    ABSL_CHECK_OK(executor.Execute([this] { Block(); }));
    WaitUntilReached();
  }

 private:
  absl::Notification reached_;
  absl::Notification opened_;
};

}  // namespace erelong

#endif  // ERELONG_TESTS_SUPPORT_HELPERS_H_
