// Wraps a client that has success and error callbacks, so that its calls are
// futures, and a timeout or a cancellation really aborts them.
//
//   bazel run //examples:callback_api

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "examples/support/command_line.h"
#include "examples/support/legacy_client.h"

namespace {

using examples::LegacyClient;

erelong::Future<std::string> Get(const std::shared_ptr<LegacyClient>& client,
                                 const std::string& key) {
  auto [promise, future] = erelong::MakePromise<std::string>();

  // A promise is copyable, so each callback takes one. The first Set() wins.
  const int call = client->Get(
      key,
      [promise = promise](std::string value) { promise.Set(std::move(value)); },
      [promise = promise, key](int error) {
        promise.Set(absl::ErrnoToStatus(error, key));
      });

  // The hook may run on any thread, even as the answer arrives, so it owns what
  // it touches.
  promise.OnCancel([client, call] { client->Abort(call); });
  return std::move(future);
}

void Show(std::string_view label, erelong::Future<std::string> future) {
  const absl::StatusOr<std::string> value = future.BlockingGet();
  absl::PrintF("%s: %s\n", label,
               value.ok() ? *value : value.status().ToString());
}

}  // namespace

int main(int argc, char** argv) {
  examples::Init(argc, argv, "Turns a client's callbacks into futures.");
  const auto client = std::make_shared<LegacyClient>();

  Show("success", Get(client, "greeting"));
  Show("error", Get(client, "missing"));

  // After Cancel(), the future still waits for what the client has to say.
  erelong::Future<std::string> unwanted = Get(client, "stuck");
  unwanted.Cancel();
  Show("cancel", std::move(unwanted));

  // A timeout cancels too, but does not wait for the client.
  Show("timeout",
       erelong::Within(Get(client, "stuck"), absl::Milliseconds(50)));
  client->WaitUntilNoneIsStuck();
}
