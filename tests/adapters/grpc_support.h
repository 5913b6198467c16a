// What the gRPC tests share.

#ifndef ERELONG_TESTS_ADAPTERS_GRPC_SUPPORT_H_
#define ERELONG_TESTS_ADAPTERS_GRPC_SUPPORT_H_

#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "erelong/futures/future.h"
#include "grpcpp/grpcpp.h"
#include "tests/adapters/echo.grpc.pb.h"

namespace erelong {

template <typename Message>
Message With(const std::string& text) {
  Message message;
  message.set_text(text);
  return message;
}

// A server on loopback, and a channel to it. Their windows stay at 64 KiB,
// where by default gRPC widens them as it measures the connection.
class Loopback {
 public:
  explicit Loopback(grpc::Service& service) {
    int port = 0;
    server_ = grpc::ServerBuilder()
                  .AddListeningPort("127.0.0.1:0",
                                    grpc::InsecureServerCredentials(), &port)
                  .AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0)
                  .RegisterService(&service)
                  .BuildAndStart();
    grpc::ChannelArguments direct;
    direct.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    direct.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    stub_ = echo::Echo::NewStub(
        grpc::CreateCustomChannel(absl::StrCat("ipv4:127.0.0.1:", port),
                                  grpc::InsecureChannelCredentials(), direct));
  }

  // Waits for every handler, so a call that is never finished hangs its test.
  ~Loopback() { server_->Shutdown(); }

  void StopNow() { server_->Shutdown(std::chrono::system_clock::now()); }

  echo::Echo::Stub& stub() { return *stub_; }

 private:
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<echo::Echo::Stub> stub_;
};

// A value that a server hands to the test.
template <typename T>
class Mailbox {
 public:
  void Put(T value) const { ends_.first.Set(std::move(value)); }
  T Take() { return *ends_.second.BlockingGet(); }

 private:
  std::pair<Promise<T>, Future<T>> ends_ = MakePromise<T>();
};

}  // namespace erelong

#endif  // ERELONG_TESTS_ADAPTERS_GRPC_SUPPORT_H_
