// The main job, as another repository would write it. It prints which executor
// is the default, and how each request ended.

#include <iostream>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/default.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"

namespace {

std::string Serve(erelong::Future<int> call, absl::Duration limit) {
  const absl::StatusOr<int> sent =
      erelong::Within(std::move(call), limit)
          .Then(erelong::DefaultExecutor(), [](int reply) { return reply + 1; })
          .BlockingGet();
  return sent.ok() ? std::to_string(*sent)
                   : absl::StatusCodeToString(sent.status().code());
}

erelong::Future<int> CallBackend(absl::Duration latency) {
  return erelong::Sleep(latency).Then(erelong::Inline(), [] { return 41; });
}

}  // namespace

int main() {
  std::cout << erelong::DefaultExecutor().name() << " "
            << Serve(CallBackend(absl::Milliseconds(1)), absl::Hours(1)) << " "
            << Serve(CallBackend(absl::Hours(1)), absl::Milliseconds(1))
            << "\n";
}
