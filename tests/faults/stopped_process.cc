// Stops a child process that has a crowd of timeouts pending, and resumes it
// when all are overdue. Each must end once, and none early.

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/log/absl_check.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/synchronization/blocking_counter.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "erelong/executors/default.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/timer.h"
#include "tests/faults/stopwatch.h"
#include "tests/support/helpers.h"

ABSL_FLAG(int, timeouts, 1'000'000, "How many timeouts are pending");
ABSL_FLAG(absl::Duration, pause, absl::Seconds(10),
          "How long the process stays stopped, and each timeout's limit");

namespace erelong {
namespace {

struct Request {
  Promise<void> promise;
  std::atomic<int> results = 0;
};

void StopAmongTimeouts(int count, absl::Duration limit) {
  std::vector<Request> requests(count);
  std::atomic<int> timed_out = 0;
  absl::BlockingCounter finished(count);
  for (Request& request : requests) {
    auto [promise, future] = MakePromise<void>();
    request.promise = std::move(promise);
    const Deadline deadline = Deadline::After(limit);
    Within(std::move(future), deadline)
        .Finally(DefaultExecutor(), [&, deadline](const absl::Status& status) {
          ABSL_CHECK_EQ(++request.results, 1);
          if (!status.ok()) {
            ABSL_CHECK(absl::IsDeadlineExceeded(status)) << status;
            ABSL_CHECK(deadline.expired());
            ABSL_CHECK(request.promise.cancelled());
            ++timed_out;
          }
          finished.DecrementCount();
        });
  }
  const auto overdue = DefaultTimer().pending();
  ABSL_PCHECK(raise(SIGSTOP) == 0);

  const Stopwatch resumed;
  ABSL_CHECK_OK(Sleep(absl::Milliseconds(5)).BlockingGet());
  const absl::Duration slept = resumed.elapsed();
  // Some of the replies came while the process was stopped.
  constexpr int kRepliedEvery = 10;
  for (int i = 0; i < count; i += kRepliedEvery) requests[i].promise.Set();
  finished.Wait();
  ABSL_CHECK_GE(timed_out, count - (count + kRepliedEvery - 1) / kRepliedEvery);
  ABSL_CHECK_EQ(DefaultTimer().pending(), 0);
  absl::PrintF(
      "%d overdue; %d timed out; all handled %v after resuming; a new 5ms "
      "sleep took %v; %d timer threads\n",
      overdue, timed_out.load(), resumed.elapsed(), slept,
      DefaultTimer().stats().threads);
}

void Run(int count, absl::Duration pause) {
  ABSL_QCHECK_GT(count, 0) << "--timeouts must be positive";
  const pid_t child = fork();
  ABSL_PCHECK(child >= 0);
  if (child == 0) {
    // A stopped child must not outlive a parent that is killed.
    ABSL_PCHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    return StopAmongTimeouts(count, pause);
  }
  int status = 0;
  ABSL_PCHECK(waitpid(child, &status, WUNTRACED) == child);
  ABSL_CHECK(WIFSTOPPED(status));
  absl::SleepFor(pause);
  ABSL_PCHECK(kill(child, SIGCONT) == 0);
  ABSL_PCHECK(waitpid(child, &status, 0) == child);
  ABSL_CHECK_EQ(status, 0);
}

}  // namespace
}  // namespace erelong

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  erelong::Run(erelong::Scaled(absl::GetFlag(FLAGS_timeouts)),
               absl::GetFlag(FLAGS_pause));
}
