#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/blocking_counter.h"
#include "absl/time/time.h"
#include "benchmarks/curl/workload.h"
#include "benchmarks/drivers/harness.h"
#include "erelong/adapters/curl/client.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"

namespace erelong::bench {
namespace {

struct Calls {
  void Start() {
    Within(client.Fetch({.url = url}), absl::Milliseconds(kTimeoutMs))
        .Finally(Inline(), [this](absl::StatusOr<HttpResponse> response) {
          Require(response.ok() && response->body.size() == kBodyBytes,
                  "each call succeeds");
          if (tally.Count()) return Start();
          going.DecrementCount();
        });
  }

  const std::string& url;
  Tally& tally;
  absl::BlockingCounter going{kInFlight};
  const HttpClient client{{.proxy = ""}};
};

}  // namespace

void RunWithErelong(const std::string& url, Tally& tally) {
  Calls calls{url, tally};
  for (int i = 0; i < kInFlight; ++i) calls.Start();
  calls.going.Wait();
}

}  // namespace erelong::bench
