#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "erelong/adapters/grpc/client.h"
#include "erelong/adapters/grpc/server.h"
#include "erelong/adapters/grpc/status.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/hedge.h"
#include "erelong/futures/retry.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "grpcpp/grpcpp.h"
#include "gtest/gtest.h"
#include "tests/adapters/echo.grpc.pb.h"
#include "tests/adapters/grpc_support.h"

namespace erelong {
namespace {

using ::absl::StatusCode;
using ::echo::Echo;
using ::echo::Reply;
using ::echo::Request;

// A server of unary calls, and its client.
class Hop final : private Echo::CallbackService {
 public:
  using Handler = std::function<Future<Reply>(const Request&,
                                              grpc::CallbackServerContext&)>;

  explicit Hop(Handler handler, Executor executor = Inline(),
               GrpcServeOptions options = {})
      : handler_(std::move(handler)),
        executor_(std::move(executor)),
        options_(options) {}

  void StopNow() { loopback_.StopNow(); }

  Future<Reply> Call(const std::string& text = "",
                     std::shared_ptr<grpc::ClientContext> context = nullptr) {
    return CallUnary(stub().async(), &Echo::Stub::async::Say,
                     With<Request>(text), std::move(context));
  }

  Future<Reply> Call(const GrpcCallOptions& options) {
    return CallUnary(stub().async(), &Echo::Stub::async::Say, Request(),
                     options);
  }

  Echo::Stub& stub() { return loopback_.stub(); }

  // The handler of a server that passes its calls to this one.
  Handler Proxy() {
    return [this](const Request& request, auto& /*context*/) {
      return Call(request.text());
    };
  }

 private:
  grpc::ServerUnaryReactor* Say(grpc::CallbackServerContext* context,
                                const Request* request, Reply* reply) override {
    return ServeUnary(
        executor_, context, reply,
        [=, this] { return handler_(*request, *context); }, options_);
  }

  const Handler handler_;
  const Executor executor_;
  const GrpcServeOptions options_;
  Loopback loopback_{*this};
};

// A handler that answers only when it is cancelled.
struct Stall {
  Hop::Handler handler() {
    return [this](auto& /*request*/, auto& /*context*/) {
      Future<Reply> never =
          FailAfter<Reply>(Deadline::Never())
              .Observe(Inline(), [this](const absl::StatusOr<Reply>& result) {
                heard.Put(result.status().code());
              });
      time_left.Put(CurrentDeadline().remaining());
      return never;
    };
  }

  Mailbox<absl::Duration> time_left;
  Mailbox<StatusCode> heard;
};

Future<Reply> Repeat(const Request& request,
                     grpc::CallbackServerContext& /*context*/) {
  co_await Try(Sleep(absl::Microseconds(100)));
  co_return With<Reply>(request.text() + request.text());
}

TEST(GrpcTest, TheProcessHoldsOneAbseil) {
  Dl_info info;
  ASSERT_NE(dladdr(reinterpret_cast<void*>(&absl::StatusCodeToString), &info),
            0);
  EXPECT_NE(std::string_view(info.dli_fname).find("libabsl_status.so"),
            std::string_view::npos)
      << info.dli_fname;
}

TEST(GrpcTest, EveryCodeConvertsBothWays) {
  for (int code = 1; code <= grpc::StatusCode::UNAUTHENTICATED; ++code) {
    const absl::Status status(static_cast<StatusCode>(code), "why");
    EXPECT_EQ(ToGrpcStatus(status).error_code(), code);
    EXPECT_EQ(FromGrpcStatus(ToGrpcStatus(status)), status);
  }
  EXPECT_EQ(FromGrpcStatus(grpc::Status::OK), absl::OkStatus());
  EXPECT_TRUE(ToGrpcStatus(absl::OkStatus()).ok());
}

TEST(GrpcTest, ManyCallsCrossTwoHops) {
  ThreadPool pool({.threads = 2});
  Hop last(Repeat, pool);
  Hop first(last.Proxy());
  std::vector<Future<Reply>> calls(200);
  for (size_t i = 0; i < calls.size(); ++i) {
    calls[i] = first.Call(absl::StrCat(i));
  }
  const absl::StatusOr<std::vector<Reply>> replies =
      All(std::move(calls)).BlockingGet();
  ASSERT_EQ(replies.status(), absl::OkStatus());
  for (size_t i = 0; i < replies->size(); ++i) {
    EXPECT_EQ((*replies)[i].text(), absl::StrCat(i, i));
  }
}

TEST(GrpcTest, AnErrorCrossesTwoHopsUnchanged) {
  absl::Status error = absl::NotFoundError("no such row");
  error.SetPayload(kGrpcDetailsUrl, absl::Cord("details"));
  Hop last([&](auto&, auto&) { return Failed<Reply>(error); });
  Hop first(last.Proxy());
  EXPECT_EQ(first.Call().BlockingGet().status(), error);
}

absl::Status ErrorWith(const std::string& message, size_t bytes_of_details) {
  absl::Status error = absl::NotFoundError(message);
  if (bytes_of_details > 0) {
    error.SetPayload(kGrpcDetailsUrl,
                     absl::Cord(std::string(bytes_of_details, '\xff')));
  }
  return error;
}

absl::Status AfterTwoHops(const absl::Status& error) {
  Hop last([&](auto&, auto&) { return Failed<Reply>(error); });
  Hop first(last.Proxy());
  return first.Call().BlockingGet().status();
}

TEST(GrpcTest, ALongMessageIsCutOnceAndItsCodeAndDetailsSurvive) {
  const absl::Status error = ErrorWith(std::string(20'000, 'x'), 3000);
  const absl::Status status = AfterTwoHops(error);
  EXPECT_EQ(status.code(), StatusCode::kNotFound);
  EXPECT_TRUE(status.message().starts_with(std::string(1000, 'x')));
  EXPECT_TRUE(status.message().ends_with("x [cut from 20000 bytes]"));
  EXPECT_TRUE(status.GetPayload(kGrpcDetailsUrl) ==
              error.GetPayload(kGrpcDetailsUrl));
}

// gRPC sends three bytes for each byte that is not plain ASCII.
TEST(GrpcTest, AMessageIsCutByItsSizeOnTheWireAndBetweenCharacters) {
  for (std::string message : {"", "a", "aaaa"}) {
    while (message.size() < 6000) message += "\u20ac";
    const absl::Status status = AfterTwoHops(ErrorWith(message, 0));
    EXPECT_EQ(status.code(), StatusCode::kNotFound);
    EXPECT_TRUE(absl::StrContains(status.message(), "\u20ac [cut from"));
  }
}

TEST(GrpcTest, DetailsThatCannotFitAreDroppedWholeAndMentioned) {
  EXPECT_EQ(AfterTwoHops(ErrorWith("no row", 20'000)),
            absl::NotFoundError("no row [20000 bytes of details dropped]"));
}

TEST(GrpcTest, AnErrorThatJustFitsIsUnchanged) {
  for (const absl::Status& error :
       {ErrorWith(std::string(6144, 'x'), 0), ErrorWith("four", 4605)}) {
    EXPECT_TRUE(AfterTwoHops(error) == error);
  }
}

TEST(GrpcTest, AServerMayChooseHowLargeItsErrorsAre) {
  const absl::Status error = ErrorWith(std::string(20'000, 'x'), 20'000);
  EXPECT_TRUE(FromGrpcStatus(ToGrpcStatus(error, 1 << 20)) == error);
  EXPECT_EQ(FromGrpcStatus(ToGrpcStatus(error, 3)), absl::NotFoundError("xxx"));

  Hop hop([&](auto&, auto&) { return Failed<Reply>(error); }, Inline(),
          {.max_error_bytes = 0});
  EXPECT_EQ(hop.Call().BlockingGet().status(), absl::NotFoundError(""));
}

TEST(GrpcTest, AHandlersExceptionBecomesUnknown) {
  Hop hop([](auto&, auto&) -> Future<Reply> { throw std::runtime_error("x"); });
  EXPECT_EQ(hop.Call().BlockingGet().status(), absl::UnknownError("x"));
}

TEST(GrpcTest, AnExecutorsRefusalReachesTheCaller) {
  ThreadPool pool({.threads = 1});
  pool.Shutdown();
  Hop hop(Repeat, pool);
  const absl::Status status = hop.Call().BlockingGet().status();
  // With no payload: to the caller, it is a backend's error like any other.
  EXPECT_EQ(status, absl::UnavailableError(status.message()));
  EXPECT_TRUE(status.message().starts_with(pool.Execute([] {}).message()));
}

TEST(GrpcTest, WhenTheFirstClientGivesUpTheLastServerHears) {
  Stall stall;
  Hop last(stall.handler());
  Hop first(last.Proxy());
  Future<Reply> call = first.Call();
  EXPECT_EQ(stall.time_left.Take(), absl::InfiniteDuration());
  call.Cancel(absl::AbortedError("gave up"));
  EXPECT_EQ(call.BlockingGet().status(), absl::AbortedError("gave up"));
  EXPECT_EQ(stall.heard.Take(), StatusCode::kCancelled);
}

TEST(GrpcTest, TheDeadlineCrossesTwoHopsAndItsTimeoutFollows) {
  Stall stall;
  Hop last(stall.handler());
  Hop first(last.Proxy());
  ManualClock clock;
  Future<Reply> call = WithTimer(clock.timer(), [&] {
    return WithDeadline(absl::Minutes(10), [&] { return first.Call(); });
  });
  // On each hop, gRPC rounds the time up to three digits.
  const absl::Duration left = stall.time_left.Take();
  EXPECT_GT(left, absl::Minutes(9));
  EXPECT_LT(left, absl::Minutes(10) + absl::Seconds(15));
  clock.Advance(absl::Minutes(10));
  EXPECT_EQ(call.BlockingGet().status().code(), StatusCode::kDeadlineExceeded);
  EXPECT_EQ(stall.heard.Take(), StatusCode::kCancelled);
}

TEST(GrpcTest, AContextCarriesMetadataAndKeepsItsEarlierDeadline) {
  Mailbox<absl::Duration> left;
  Hop hop([&](auto&, grpc::CallbackServerContext& context) {
    left.Put(CurrentDeadline().remaining());
    const grpc::string_ref user =
        context.client_metadata().find("user")->second;
    context.AddTrailingMetadata("seen", std::string(user.data(), user.size()));
    return Ready(Reply());
  });
  const auto context = std::make_shared<grpc::ClientContext>();
  context->AddMetadata("user", "ada");
  context->set_deadline(std::chrono::system_clock::now() +
                        std::chrono::minutes(5));
  Future<Reply> call =
      WithDeadline(absl::Hours(1), [&] { return hop.Call("", context); });
  ASSERT_EQ(call.BlockingGet().status(), absl::OkStatus());
  EXPECT_LT(left.Take(), absl::Minutes(6));
  EXPECT_EQ(context->GetServerTrailingMetadata().find("seen")->second, "ada");
}

std::string UserOf(const grpc::CallbackServerContext& context) {
  const auto found = context.client_metadata().find("user");
  if (found == context.client_metadata().end()) return "nobody";
  return {found->second.data(), found->second.size()};
}

TEST(GrpcTest, MetadataGoesWithEveryAttemptOfARetry) {
  std::atomic<int> attempts = 0;
  Hop hop([&](auto&, grpc::CallbackServerContext& context) {
    EXPECT_EQ(UserOf(context), "ada");
    return ++attempts < 3 ? Failed<Reply>(absl::UnavailableError("busy"))
                          : Ready(Reply());
  });
  const GrpcCallOptions options = {.metadata = {{"user", "ada"}}};
  Future<Reply> call =
      Retry(Inline(), {.initial_backoff = absl::Nanoseconds(1)},
            [&] { return hop.Call(options); });
  EXPECT_EQ(call.BlockingGet().status(), absl::OkStatus());
  EXPECT_EQ(attempts, 3);
}

TEST(GrpcTest, MetadataGoesWithEveryAttemptOfAHedge) {
  std::atomic<int> attempts = 0;
  Hop hop([&](auto&, grpc::CallbackServerContext& context) {
    EXPECT_EQ(UserOf(context), "ada");
    return ++attempts == 1 ? FailAfter<Reply>(Deadline::Never())
                           : Ready(Reply());
  });
  const GrpcCallOptions options = {
      .configure = [](grpc::ClientContext& context) {
        context.AddMetadata("user", "ada");
      }};
  Future<Reply> call = Hedge(Inline(), {.delay = absl::Microseconds(1)},
                             [&] { return hop.Call(options); });
  EXPECT_EQ(call.BlockingGet().status(), absl::OkStatus());
  EXPECT_EQ(attempts, 2);
}

TEST(GrpcTest, MetadataThatGrpcForbidsIsAnErrorThatHidesItsValue) {
  Hop hop(Repeat);
  const std::pair<std::string, std::string> forbidden[] = {
      {"", "secret"},
      {"User", "secret"},
      {":path", "secret"},
      {"user", "secret\n"},
      {"user", "secret\xc3\xa9"}};
  for (const auto& entry : forbidden) {
    const absl::Status status =
        hop.Call({.metadata = {entry}}).BlockingGet().status();
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument) << entry.first;
    EXPECT_FALSE(absl::StrContains(status.message(), "secret"));
  }
  EXPECT_EQ(
      hop.Call({.metadata = {{"a_1.x-bin", "\n\xff"}}}).BlockingGet().status(),
      absl::OkStatus());
}

TEST(GrpcTest, AReusedContextIsAnError) {
  Hop hop(
      [](auto&, auto&) { return Failed<Reply>(absl::UnavailableError("")); });
  const auto context = std::make_shared<grpc::ClientContext>();
  const absl::Status status =
      Retry(Inline(), {.initial_backoff = absl::Nanoseconds(1)},
            [&] { return hop.Call("", context); })
          .BlockingGet()
          .status();
  EXPECT_EQ(status.code(), StatusCode::kInvalidArgument);
  EXPECT_TRUE(absl::StrContains(status.message(), "GrpcCallOptions")) << status;
}

TEST(GrpcTest, AContextThatAPlainCallHasUsedIsAnError) {
  Hop hop(Repeat);
  const auto context = std::make_shared<grpc::ClientContext>();
  Reply reply;
  ASSERT_TRUE(hop.stub().Say(context.get(), Request(), &reply).ok());
  EXPECT_EQ(hop.Call("", context).BlockingGet().status().code(),
            StatusCode::kInvalidArgument);
}

TEST(GrpcTest, OfCallsThatRaceForOneContextOneIsSentUnharmed) {
  Hop hop(Repeat);
  ThreadPool pool({.threads = 2});
  for (int round = 0; round < 100; ++round) {
    const auto context = std::make_shared<grpc::ClientContext>();
    const auto call = [&] { return hop.Call("", context); };
    Future<Reply> first = Async(pool, call);
    Future<Reply> second = Async(pool, call);
    const StatusCode a = first.BlockingGet().status().code();
    const StatusCode b = second.BlockingGet().status().code();
    EXPECT_EQ(std::min(a, b), StatusCode::kOk);
    EXPECT_EQ(std::max(a, b), StatusCode::kInvalidArgument);
  }
}

TEST(GrpcTest, ACallThatIsLateOrCancelledAlreadyIsNotSent) {
  std::atomic<int> calls = 0;
  Hop hop([&](auto&, auto&) {
    ++calls;
    return Ready(Reply());
  });
  Future<Reply> late =
      WithDeadline(absl::ZeroDuration(), [&] { return hop.Call(); });
  EXPECT_EQ(late.BlockingGet().status().code(), StatusCode::kDeadlineExceeded);

  Scope scope;
  Future<Reply> cancelled = scope.Run([&] {
    scope.Cancel(absl::AbortedError("stop"));
    return hop.Call();
  });
  EXPECT_EQ(cancelled.BlockingGet().status(), absl::AbortedError("stop"));

  EXPECT_EQ(hop.Call().BlockingGet().status(), absl::OkStatus());
  EXPECT_EQ(calls, 1);
}

TEST(GrpcTest, TheRequestOutlivesACancelUntilTheHandlerEnds) {
  Mailbox<Promise<void>> started;
  Mailbox<bool> cancelled;
  Mailbox<std::string> read_late;
  const std::string text(1000, 'x');
  Hop hop([&](const Request& request, auto&) {
    auto [promise, future] = MakePromise<void>();
    promise.OnCancel([&] { cancelled.Put(true); });
    started.Put(promise);
    return std::move(future).Handle(Inline(), [&](const absl::Status&) {
      read_late.Put(request.text());
      return Reply();
    });
  });
  Future<Reply> call = hop.Call(text);
  const Promise<void> work = started.Take();
  call.Cancel();
  cancelled.Take();
  EXPECT_EQ(call.BlockingGet().status().code(), StatusCode::kCancelled);
  work.Set();
  EXPECT_EQ(read_late.Take(), text);
}

TEST(GrpcTest, StoppingTheServerCancelsItsHandlersAndFailsLaterCalls) {
  Stall stall;
  Hop hop(stall.handler());
  Future<Reply> call = hop.Call();
  stall.time_left.Take();
  hop.StopNow();
  EXPECT_EQ(stall.heard.Take(), StatusCode::kCancelled);
  EXPECT_FALSE(call.BlockingGet().ok());
  EXPECT_EQ(hop.Call().BlockingGet().status().code(), StatusCode::kUnavailable);
}

TEST(GrpcTest, CallsAndDeadlinesRaceWithoutLosingAnError) {
  std::atomic<int> unhandled = 0;
  UnhandledErrorHandler before =
      SetUnhandledErrorHandler([&](const absl::Status&) { ++unhandled; });
  {
    Hop last(Repeat);
    Hop first(last.Proxy());
    for (int round = 0; round < 300; ++round) {
      const absl::Status status = WithDeadline(absl::Microseconds(10 * round),
                                               [&] { return first.Call(); })
                                      .BlockingGet()
                                      .status();
      EXPECT_TRUE(status.ok() || absl::IsDeadlineExceeded(status)) << status;
    }
  }
  SetUnhandledErrorHandler(std::move(before));
  EXPECT_EQ(unhandled, 0);
}

}  // namespace
}  // namespace erelong
