// Stops a service that has requests in flight: refuse new ones, give the others
// a grace period, cancel what is left, and only then stop the pools.
//
//   bazel run //examples:graceful_shutdown
//   bazel run //examples:graceful_shutdown -- --slow_request=200ms

#include <string_view>

#include "absl/flags/flag.h"
#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "examples/support/command_line.h"

ABSL_FLAG(absl::Duration, grace, absl::Milliseconds(500),
          "How long the requests in flight may go on.");
ABSL_FLAG(absl::Duration, slow_request, absl::Minutes(1),
          "How long the slow request would take.");

int main(int argc, char** argv) {
  examples::Init(argc, argv, "Stops a service that has requests in flight.");
  using examples::FlagInRange;
  const absl::Duration grace = FlagInRange(FLAGS_grace, {}, absl::Hours(24));
  const absl::Duration slow =
      FlagInRange(FLAGS_slow_request, {}, absl::Hours(24));

  erelong::ThreadPool pool({.name = "reply", .threads = 2});
  erelong::Scope requests;
  auto accept = [&](std::string_view name, absl::Duration work) {
    auto reply = [name](const absl::Status& status) {
      absl::PrintF("%s request: %s\n", name, status.ToString());
    };
    // The scope waits for all that is made inside Run(), so the reply goes
    // there. Run() itself fails only if the scope is closed.
    requests.Run([&] { erelong::Sleep(work).Finally(pool, reply); })
        .Recover(erelong::Inline(), reply)
        .Detach();
  };
  accept("quick", absl::Milliseconds(50));
  accept("slow", slow);

  // A real service gets here on SIGTERM. Shutdown() closes the scope.
  absl::PrintF("stopping\n");
  erelong::Future<void> drained = requests.Shutdown(grace);
  accept("late", absl::Milliseconds(50));
  CHECK_OK(drained.BlockingGet());

  // Last, since the requests needed it until now.
  pool.Shutdown();
  absl::PrintF("stopped\n");
}
