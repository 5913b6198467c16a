// A scenario is a small concurrent use of erelong, run under every schedule up
// to a bound.
//
//   SCENARIO(Promise, SetRacesWithGet, /*bound=*/3) {
//     Pending work;
//     Concurrently([&] { work.promise.Set(1); },
//                  [&] { Require(Holds(work.future.BlockingGet(), 1)); });
//   }
//
// Besides what it requires, it fails on a data race, a use after free, a leak,
// a deadlock, a livelock, a crash, or an unhandled error that it does not take.

#ifndef ERELONG_TESTS_EXPLORE_SCENARIO_H_
#define ERELONG_TESTS_EXPLORE_SCENARIO_H_

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "tests/explore/registry.h"
#include "tests/explore/threads.h"  // IWYU pragma: export

#define SCENARIO(suite, name, bound)                           \
  void suite##name();                                          \
  const bool k##suite##name = RegisterScenario(                \
      #suite, #name, bound, [] { RunScenario(suite##name); }); \
  void suite##name()

namespace erelong::explore {

void RunScenario(void (*body)());

// How many errors have gone to the handler since the last call.
int TakeUnhandledErrors();

// Too wide to travel in an outcome's word, so a value that is badly published,
// lost or ended twice shows as a race, a leak or a double free.
using Value = int64_t;

// The error of work that fails.
absl::Status Failure();

bool Holds(const Result<Value>& result, Value value);
bool IsFailure(const Result<Value>& result);
bool IsCancelled(const Result<Value>& result);
bool IsTimedOut(const Result<Value>& result);

struct Pending {
  Pending();

  // Like a producer that stops when it is told to: fails with the reason.
  void AnswerCancellation() const;

  Future<Value> Take() { return std::move(future); }

  Promise<Value> promise;
  Future<Value> future;
};

// The result of a future that must be ready.
template <typename T>
Result<T> ResultOf(Future<T>& future, Site site = Site::current()) {
  Require(future.ready(), site);
  return future.BlockingGet();
}

// Ends a chain, and keeps the result, which must come exactly once.
class Receiver {
 public:
  void Receive(Future<Value> future, Executor executor = Inline());
  const Result<Value>& result(Site site = Site::current()) const;

 private:
  int calls_ = 0;
  Result<Value> result_;
};

// Counts its live instances in `count`. Two threads that make or end instances
// in no fixed order race.
class Tracked {
 public:
  explicit Tracked(int& count) : count_(&count) { ++count; }
  Tracked(Tracked&& other) noexcept
      : count_(std::exchange(other.count_, nullptr)) {}
  ~Tracked() {
    if (count_ != nullptr) --*count_;
  }

 private:
  int* count_;
};

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_SCENARIO_H_
