// A slow server: it answers GET /?delay_ms=N after N milliseconds.

#include <cstdint>
#include <iostream>
#include <string_view>

#include "absl/flags/parse.h"
#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "erelong/futures/timeout.h"
#include "examples/gateway/server.h"

namespace gateway {
namespace {

erelong::Future<Response> Answer(const Request& request, EventLoop& /*loop*/) {
  std::string_view query = request.target;
  uint32_t delay_ms = 0;
  if (query != "/" && !(absl::ConsumePrefix(&query, "/?delay_ms=") &&
                        absl::SimpleAtoi(query, &delay_ms))) {
    return erelong::Ready(Response{400, "expected /?delay_ms=N\n"});
  }
  return erelong::Sleep(absl::Milliseconds(delay_ms))
      .Then(erelong::Inline(), [delay_ms] {
        return Response{200, absl::StrCat("waited ", delay_ms, " ms\n")};
      });
}

}  // namespace
}  // namespace gateway

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  gateway::EventLoops loops = gateway::StartEventLoops(2);
  const absl::Status status = gateway::Serve(loops, gateway::Answer);
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
