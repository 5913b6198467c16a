// RunLoop, and the waits between erelong and another library's coroutines.

#include <coroutine>
#include <exception>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/run_loop.h"
#include "erelong/futures/awaitable.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "tests/explore/scenario.h"

namespace erelong::explore {
namespace {

SCENARIO(RunLoop, WakesForAFutureThatAnotherThreadSets, 3) {
  RunLoop loop;
  Pending work;
  Concurrently([&] { work.promise.Set(1); },
               [&] { Require(Holds(loop.Run(work.Take()), 1)); });
}

SCENARIO(RunLoop, AShutdownRunsWhatWasAcceptedWhoeverDrives, 2) {
  RunLoop loop;
  int runs = 0;
  int runs_at_shutdown = 0;
  bool accepted = false;
  Concurrently([&] { Require(loop.RunUntilShutdown().ok()); },
               [&] { accepted = loop.Execute([&] { ++runs; }).ok(); },
               [&] {
                 loop.Shutdown();
                 runs_at_shutdown = runs;
               });
  Require(runs == runs_at_shutdown && runs == (accepted ? 1 : 0));
}

// Resumes its waiter on a new thread, perhaps before it has suspended.
struct OnNewThread : std::suspend_always {
  void await_suspend(std::coroutine_handle<> waiter) const {
    thread = Spawn(
        [](void* frame) {
          std::coroutine_handle<>::from_address(frame).resume();
        },
        waiter.address());
  }
  Value await_resume() const { return 1; }

  int& thread;
};

Future<Value> AwaitAnother(int* thread) {
  co_await SwitchTo(Inline());
  co_return co_await OnNewThread{{}, *thread};
}

SCENARIO(Interop, AForeignWaitEndsWhileItsCoroutineIsCancelled, 3) {
  int thread = 0;
  Future<Value> future = AwaitAnother(&thread);
  future.Cancel();
  Require(Holds(future.BlockingGet(), 1));
  Join(thread);
}

// Another library's coroutine, which nobody awaits.
struct Eager {
  struct promise_type {
    Eager get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

Eager Store(Future<Value> future, Result<Value>* result) {
  *result = co_await ResumeOn(Inline(), std::move(future));
}

SCENARIO(Interop, AFutureCompletesWhileAForeignCoroutineSuspends, 3) {
  Pending work;
  Result<Value> result = Failure();
  Concurrently([&] { work.promise.Set(1); },
               [&] { Store(work.Take(), &result); });
  Require(Holds(result, 1));
}

}  // namespace
}  // namespace erelong::explore
