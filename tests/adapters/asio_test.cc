#include <chrono>
#include <cstddef>
#include <exception>
#include <ios>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/blocking_counter.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "boost/asio/associated_cancellation_slot.hpp"
#include "boost/asio/compose.hpp"
#include "boost/asio/experimental/channel.hpp"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "boost/asio/post.hpp"
#include "boost/asio/read.hpp"
#include "boost/asio/steady_timer.hpp"
#include "boost/asio/strand.hpp"
#include "boost/asio/thread_pool.hpp"
#include "boost/asio/write.hpp"
#include "erelong/adapters/asio/executor.h"
#include "erelong/adapters/asio/status.h"
#include "erelong/adapters/asio/use_future.h"
#include "erelong/executors/conformance.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/serial.h"
#include "erelong/futures/call.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "gtest/gtest.h"
#include "tests/support/unhandled_errors.h"

namespace erelong {
namespace {

namespace asio = ::boost::asio;
using ::absl::StatusCode;
using ::boost::asio::experimental::channel;
using ::boost::asio::experimental::error::channel_cancelled;
using ::boost::asio::experimental::error::channel_closed;
using ::boost::asio::ip::tcp;
using ::boost::system::error_code;

constexpr auto kLong = std::chrono::hours(1);

// An io_context that runs until it is destroyed.
class Running {
 public:
  explicit Running(int threads) {
    for (int i = 0; i < threads; ++i) threads_.emplace_back([&] { io.run(); });
  }
  ~Running() { io.stop(); }

  asio::io_context io;

 private:
  asio::executor_work_guard<asio::io_context::executor_type> work_{
      io.get_executor()};
  std::vector<std::jthread> threads_;
};

template <typename Owner>
RunningExecutor Own(std::unique_ptr<Owner> owner,
                    const asio::any_io_executor& executor) {
  auto shared = std::make_shared<std::unique_ptr<Owner>>(std::move(owner));
  return {AsioExecutor(executor), [shared] { shared->reset(); }};
}

template <int kThreads, bool kStrand>
RunningExecutor OnContext() {
  auto running = std::make_unique<Running>(kThreads);
  asio::any_io_executor executor = running->io.get_executor();
  if (kStrand) executor = asio::make_strand(running->io);
  return Own(std::move(running), executor);
}

RunningExecutor OnThreadPool() {
  auto pool = std::make_unique<asio::thread_pool>(2);
  const asio::any_io_executor executor = pool->get_executor();
  return Own(std::move(pool), executor);
}

INSTANTIATE_TEST_SUITE_P(Asio, ExecutorConformance,
                         testing::ValuesIn<std::vector<ExecutorKind>>({
                             {.name = "context_of_1",
                              .start = OnContext<1, false>,
                              .serial = true,
                              .drops_on_shutdown = true},
                             {.name = "context_of_3",
                              .start = OnContext<3, false>,
                              .drops_on_shutdown = true},
                             {.name = "strand",
                              .start = OnContext<3, true>,
                              .serial = true,
                              .drops_on_shutdown = true},
                             {.name = "thread_pool",
                              .start = OnThreadPool,
                              .drops_on_shutdown = true},
                         }),
                         testing::PrintToStringParamName());

TEST(AsioExecutorTest, CountsTasksAndFailsThoseThatItsContextDrops) {
  std::optional<asio::io_context> io(std::in_place);
  const AsioExecutor strand(asio::make_strand(*io));
  Future<ExecutorStats> first = Async(strand, [&] { return strand.stats(); });
  EXPECT_EQ(strand.stats(), (ExecutorStats{.queued = 1}));
  io->run();
  EXPECT_EQ(*first.BlockingGet(), (ExecutorStats{.running = 1}));

  Future<void> dropped = Async(strand, [] { ADD_FAILURE(); });
  io.reset();
  EXPECT_EQ(dropped.BlockingGet().code(), StatusCode::kUnavailable);
  EXPECT_EQ(strand.Execute([] {}).code(), StatusCode::kUnavailable);
  EXPECT_EQ(strand.stats(), (ExecutorStats{.executed = 1, .refused = 1}));
}

TEST(AsioExecutorTest, AnEmptyExecutorRefusesAndSaysWhy) {
  const absl::Status status =
      AsioExecutor(asio::any_io_executor(), "web").Execute([] {});
  EXPECT_EQ(status.code(), StatusCode::kInvalidArgument);
  EXPECT_NE(status.message().find("web"), std::string::npos);
}

// Waits in a handler that is Asio's own, for a task queued behind it.
void ExpectThatAHandlerCannotWait(const asio::any_io_executor& executor) {
  const AsioExecutor loop(executor);
  std::vector<absl::Status> reported;
  UnhandledErrorHandler before = SetUnhandledErrorHandler(
      [&](const absl::Status& error) { reported.push_back(error); });
  auto [promise, waited] = MakePromise<absl::StatusCode>();
  asio::post(executor, [&, promise = promise] {
    // The limit ends the wait, and fails the test, if it is allowed.
    promise.Set(
        Within(Async(loop, [] {}), absl::Seconds(5)).BlockingGet().code());
  });
  EXPECT_EQ(*waited.BlockingGet(), StatusCode::kFailedPrecondition);
  EXPECT_EQ(Async(loop, [] {}).BlockingGet(), absl::OkStatus());
  SetUnhandledErrorHandler(std::move(before));
  ASSERT_EQ(reported.size(), 1);
  EXPECT_NE(reported[0].message().find("Asio"), std::string::npos);
}

TEST(AsioExecutorTest, WaitingInARawHandlerFailsAndIsReported) {
  Running running(1);
  ExpectThatAHandlerCannotWait(running.io.get_executor());
  ExpectThatAHandlerCannotWait(asio::make_strand(running.io));
  asio::thread_pool pool(1);
  ExpectThatAHandlerCannotWait(pool.get_executor());
}

TEST(AsioExecutorTest, AHandlerOfAContextWithNoExecutorMayWait) {
  Running running(1);
  const AsioExecutor loop(running.io);
  asio::io_context other;
  absl::Status status = absl::UnknownError("the handler did not run");
  asio::post(other,
             [&] { status = Sleep(absl::Milliseconds(1)).BlockingGet(); });
  other.run();
  EXPECT_EQ(status, absl::OkStatus());
}

TEST(AsioStatusTest, MapsErrorCodesAndRemembersThem) {
  const std::pair<error_code, StatusCode> cases[] = {
      {asio::error::eof, StatusCode::kOutOfRange},
      {asio::error::operation_aborted, StatusCode::kCancelled},
      {asio::error::connection_refused, StatusCode::kUnavailable},
      {asio::error::connection_reset, StatusCode::kUnavailable},
      {asio::error::broken_pipe, StatusCode::kUnavailable},
      {asio::error::shut_down, StatusCode::kFailedPrecondition},
      {asio::error::timed_out, StatusCode::kDeadlineExceeded},
      {asio::error::no_descriptors, StatusCode::kResourceExhausted},
      {asio::error::access_denied, StatusCode::kPermissionDenied},
      {asio::error::host_not_found, StatusCode::kNotFound},
      {asio::error::host_not_found_try_again, StatusCode::kUnavailable},
      {channel_closed, StatusCode::kOutOfRange},
      {channel_cancelled, StatusCode::kCancelled},
      {std::make_error_code(std::errc::timed_out),
       StatusCode::kDeadlineExceeded},
      {std::make_error_code(std::errc::broken_pipe), StatusCode::kUnavailable},
      {std::make_error_code(std::io_errc::stream), StatusCode::kUnknown},
      {asio::error::fd_set_failure, StatusCode::kUnknown},
  };
  for (const auto& [error, code] : cases) {
    const absl::Status status = ErrorCodeToStatus(error);
    EXPECT_EQ(status.code(), code) << error;
    EXPECT_EQ(status.message(), error.message());
    for (const auto& [other, unused] : cases) {
      EXPECT_EQ(HasErrorCode(status, other), other == error) << error << other;
    }
  }
  EXPECT_EQ(ErrorCodeToStatus({}), absl::OkStatus());
  EXPECT_FALSE(HasErrorCode(absl::OutOfRangeError(""), asio::error::eof));
}

// The test's thread runs the context, so each step happens when it says.
class UseFutureTest : public testing::Test {
 protected:
  // An operation that completes with `args`.
  template <typename... Signatures, typename... Args>
  auto YieldAs(Args... args) {
    return asio::async_initiate<const UseFuture&, Signatures...>(
        [](auto handler, Args... values) {
          const auto executor = handler.get_executor();
          asio::post(executor, [handler = std::move(handler),
                                ... values = std::move(values)]() mutable {
            handler(std::move(values)...);
          });
        },
        token_, std::move(args)...);
  }

  template <typename... Args>
  auto Yield(Args... args) {
    return YieldAs<void(Args...)>(std::move(args)...);
  }

  template <typename T>
  Result<T> Await(Future<T> future) {
    io_.restart();
    while (!future.ready()) io_.run_one();
    return future.BlockingGet();
  }

  std::pair<tcp::socket, tcp::socket> Connect() {
    tcp::acceptor acceptor(io_, {asio::ip::address_v4::loopback(), 0});
    tcp::socket client(io_);
    client.connect(acceptor.local_endpoint());
    return {std::move(client), *Await(acceptor.async_accept(token_))};
  }

  asio::io_context io_;
  const AsioExecutor loop_{io_};
  const UseFuture token_{loop_};
  asio::steady_timer timer_{io_, kLong};
};

TEST_F(UseFutureTest, TheHandlersArgumentsBecomeTheResult) {
  EXPECT_EQ(Await(asio::post(io_, token_)), absl::OkStatus());
  EXPECT_EQ(Await(Yield(error_code())), absl::OkStatus());
  EXPECT_EQ(*Await(Yield(7)), 7);
  EXPECT_EQ(**Await(Yield(error_code(), std::make_unique<int>(7))), 7);
  EXPECT_EQ(*Await(Yield(error_code(), 7, 'x')), std::tuple(7, 'x'));
  EXPECT_EQ(*Await(Yield(std::exception_ptr(), 7)), 7);
  EXPECT_EQ(
      Await(Yield(absl::StatusOr<int>(absl::DataLossError("x")))).status(),
      absl::DataLossError("x"));

  const error_code eof = asio::error::eof;
  EXPECT_EQ(Await(Yield(eof, 7)).status(), ErrorCodeToStatus(eof));
  EXPECT_THAT(Await(Yield(std::make_exception_ptr(std::runtime_error("x")))),
              IsThrown("x"));
  EXPECT_EQ(
      Await(Yield(std::make_exception_ptr(boost::system::system_error(eof)))),
      ErrorCodeToStatus(eof));
}

TEST_F(UseFutureTest, AStandardErrorCodeFailsTheFuture) {
  const std::error_code reset = make_error_code(std::errc::connection_reset);
  const absl::Status status = Await(Yield(reset, 7)).status();
  EXPECT_EQ(status.code(), StatusCode::kUnavailable);
  EXPECT_TRUE(HasErrorCode(status, reset));

  const error_code eof = asio::error::eof;
  EXPECT_EQ(Await(Yield(std::error_code(eof), 7)).status(),
            ErrorCodeToStatus(eof));
  EXPECT_EQ(Await(Yield(reset)), status);
  EXPECT_EQ(*Await(Yield(std::error_code(), 7)), 7);
}

TEST_F(UseFutureTest, AThrownStandardErrorKeepsItsCodeAndItsMessage) {
  const std::system_error thrown(make_error_code(std::errc::timed_out), "db");
  const absl::Status status = Await(Yield(std::make_exception_ptr(thrown)));
  EXPECT_EQ(status.code(), StatusCode::kDeadlineExceeded);
  EXPECT_EQ(status.message(), thrown.what());
  EXPECT_TRUE(HasErrorCode(status, thrown.code()));
}

TEST_F(UseFutureTest, ALeadingStatusFailsTheFuture) {
  EXPECT_EQ(Await(Yield(absl::DataLossError("x"), 7)).status(),
            absl::DataLossError("x"));
  EXPECT_EQ(*Await(Yield(absl::OkStatus(), 7)), 7);
}

// As co_spawn() completes when its coroutine returns an error code.
TEST_F(UseFutureTest, AnErrorBehindAnEmptyOneFailsTheFuture) {
  const error_code eof = asio::error::eof;
  EXPECT_EQ(Await(Yield(std::exception_ptr(), eof)), ErrorCodeToStatus(eof));
}

TEST_F(UseFutureTest, ArgumentsConvertToThoseOfTheSignature) {
  EXPECT_EQ(
      Await(YieldAs<void(error_code, size_t)>(asio::error::eof, 0)).status(),
      ErrorCodeToStatus(asio::error::eof));
  EXPECT_EQ(*Await(YieldAs<void(const std::string&) &&>("text")), "text");
}

TEST_F(UseFutureTest, SignaturesWithOneValueTypeGiveThatType) {
  const auto yield = [&](auto... args) -> Future<int> {
    return YieldAs<void(error_code, int), void(const error_code&, int),
                   void(std::exception_ptr, int), void(int)>(args...);
  };
  EXPECT_EQ(*Await(yield(7)), 7);
  EXPECT_EQ(*Await(yield(std::exception_ptr(), 8)), 8);
  EXPECT_EQ(Await(yield(error_code(asio::error::eof), 0)).status().code(),
            StatusCode::kOutOfRange);
}

TEST_F(UseFutureTest, SignaturesWithSeveralValueTypesGiveAVariant) {
  using Value =
      std::variant<std::monostate, int, std::tuple<int, char>, std::string>;
  const auto yield = [&](auto... args) -> Future<Value> {
    return YieldAs<void(error_code), void(error_code, int), void(int, char),
                   void(absl::StatusOr<std::string>)>(args...);
  };
  EXPECT_EQ(*Await(yield(error_code())), Value());
  EXPECT_EQ(*Await(yield(error_code(), 7)), Value(7));
  EXPECT_EQ(*Await(yield(7, 'x')), Value(std::tuple(7, 'x')));
  EXPECT_EQ(*Await(yield(absl::StatusOr<std::string>("x"))), Value("x"));
  EXPECT_EQ(Await(yield(absl::StatusOr<std::string>(absl::DataLossError("x"))))
                .status(),
            absl::DataLossError("x"));
  EXPECT_EQ(Await(yield(error_code(asio::error::eof))).status().code(),
            StatusCode::kOutOfRange);
}

TEST_F(UseFutureTest, ASignatureThatOnlyReportsFailureAddsNoValueType) {
  channel<void(int)> numbers(io_, 1);
  ASSERT_TRUE(numbers.try_send(7));
  Future<int> first = numbers.async_receive(token_);
  EXPECT_EQ(*Await(std::move(first)), 7);
  numbers.close();
  EXPECT_TRUE(HasErrorCode(Await(numbers.async_receive(token_)).status(),
                           channel_closed));
  EXPECT_EQ(
      Await(YieldAs<void(int), void(error_code)>(error_code())).status().code(),
      StatusCode::kInternal);
}

TEST_F(UseFutureTest, AChannelOfTwoSignaturesDeliversBoth) {
  using Message = std::variant<int, std::tuple<int, char>>;
  channel<void(error_code, int), void(error_code, int, char)> mixed(io_, 2);
  EXPECT_EQ(Await(mixed.async_send(error_code(), 7, token_)), absl::OkStatus());
  EXPECT_EQ(Await(mixed.async_send(error_code(), 8, 'x', token_)),
            absl::OkStatus());
  EXPECT_EQ(*Await(mixed.async_receive(token_)), Message(7));
  EXPECT_EQ(*Await(mixed.async_receive(token_)), Message(std::tuple(8, 'x')));
}

TEST_F(UseFutureTest, ACoroutineReadsASocketToItsEnd) {
  auto [client, server] = Connect();
  std::string text;
  Future<size_t> read = Async(loop_, [&, &server = server]() -> Future<size_t> {
    co_return co_await asio::async_read(server, asio::dynamic_buffer(text),
                                        token_);
  });
  EXPECT_EQ(*Await(asio::async_write(client, asio::buffer("hello", 5), token_)),
            5);
  client.close();
  EXPECT_TRUE(HasErrorCode(Await(std::move(read)).status(), asio::error::eof));
  EXPECT_EQ(text, "hello");
}

// Reads into a local, under a limit that the test moves.
Future<std::string> ReadWithin(tcp::socket& socket, UseFuture token) {
  std::string local(100, ' ');
  const size_t size = co_await Try(Within(
      socket.async_read_some(asio::buffer(local), token), absl::Seconds(1)));
  co_return local.substr(0, size);
}

TEST_F(UseFutureTest, ACoroutineThatTimesOutWaitsForTheReadIntoItsLocal) {
  auto [client, server] = Connect();
  ManualClock clock;
  Future<std::string> read = WithTimer(clock.timer(), [&, &server = server] {
    return CallFrom(Serial(Inline()),
                    [&] { return ReadWithin(server, token_); });
  });
  clock.Advance(absl::Seconds(1));
  EXPECT_FALSE(read.ready());
  EXPECT_TRUE(absl::IsDeadlineExceeded(Await(std::move(read)).status()));
}

TEST_F(UseFutureTest, BytesThatAReadTookAsItTimedOutReachTheCoroutine) {
  auto [client, server] = Connect();
  asio::write(client, asio::buffer("hello", 5));
  server.wait(tcp::socket::wait_read);
  ManualClock clock;
  Future<std::string> read = WithTimer(clock.timer(), [&, &server = server] {
    return CallFrom(loop_, [&] { return ReadWithin(server, token_); });
  });
  clock.Advance(absl::Seconds(1));
  EXPECT_EQ(Await(std::move(read)).value_or(""), "hello");
}

TEST_F(UseFutureTest, CancellingEndsTheOperationWithTheReason) {
  Future<void> wait = timer_.async_wait(token_);
  wait.Cancel(absl::AbortedError("changed my mind"));
  EXPECT_EQ(Await(std::move(wait)), absl::AbortedError("changed my mind"));
}

TEST_F(UseFutureTest, CancellingLeavesTheObjectsOtherOperationsAlone) {
  Future<void> first = timer_.async_wait(token_);
  Future<void> second = timer_.async_wait(token_);
  first.Cancel();
  EXPECT_EQ(Await(std::move(first)).code(), StatusCode::kCancelled);
  EXPECT_EQ(timer_.cancel(), 1);
  EXPECT_TRUE(
      HasErrorCode(Await(std::move(second)), asio::error::operation_aborted));
}

TEST_F(UseFutureTest, AResultThatBeatsTheSignalIsKept) {
  Future<int> value = Yield(error_code(), 7);
  value.Cancel();
  EXPECT_EQ(*Await(std::move(value)), 7);
}

TEST_F(UseFutureTest, OnTheLoopAFutureMayBeDroppedJustBeforeItsSocket) {
  auto [client, server] = Connect();
  Scope scope;
  const auto drop_both = [&, &server = server] {
    const auto socket = std::make_unique<tcp::socket>(std::move(server));
    const Future<void> wait =
        socket->async_wait(tcp::socket::wait_read, token_);
  };
  scope.Run([&] { return Async(loop_, drop_both); }).Detach();
  EXPECT_EQ(Await(scope.Join()), absl::OkStatus());
}

// As Beast's reads do, this operation forgets a signal between its steps.
TEST_F(UseFutureTest, ASignalBetweenTwoStepsReachesTheSecond) {
  Future<void> future;
  future = asio::async_compose<const UseFuture&, void(error_code)>(
      [&, step = 0](auto& self, error_code error = {}) mutable {
        switch (step++) {
          case 0:
            return asio::post(io_, std::move(self));
          case 1:
            future.Cancel();
            return timer_.async_wait(std::move(self));
          default:
            return self.complete(error);
        }
      },
      token_, io_);
  io_.poll();
  ASSERT_TRUE(future.ready());
  EXPECT_EQ(future.BlockingGet().code(), StatusCode::kCancelled);
}

TEST_F(UseFutureTest, ALimitCancelsTheOperationAndWaitsForItsEnd) {
  ManualClock clock;
  Future<void> wait = WithTimer(clock.timer(), [&] {
    return timer_.async_wait(UseFuture(loop_, absl::Seconds(2)));
  });
  clock.Advance(absl::Seconds(1));
  io_.poll();
  clock.Advance(absl::Seconds(1));
  EXPECT_FALSE(wait.ready());
  const absl::Status status = Await(std::move(wait));
  EXPECT_EQ(status.code(), StatusCode::kDeadlineExceeded);
  EXPECT_NE(status.message().find("asio_test.cc"), std::string::npos);
}

TEST_F(UseFutureTest, AChannelOperationThatReachesItsLimitTimesOut) {
  channel<void(error_code, int)> idle(io_);
  const UseFuture limited(loop_, absl::Seconds(1));
  ManualClock clock;
  Future<int> receive =
      WithTimer(clock.timer(), [&] { return idle.async_receive(limited); });
  clock.Advance(absl::Seconds(1));
  EXPECT_EQ(Await(std::move(receive)).status().code(),
            StatusCode::kDeadlineExceeded);

  Future<void> send = WithTimer(
      clock.timer(), [&] { return idle.async_send(error_code(), 7, limited); });
  clock.Advance(absl::Seconds(1));
  EXPECT_EQ(Await(std::move(send)).code(), StatusCode::kDeadlineExceeded);
}

TEST_F(UseFutureTest, AnyCodeForCancellationGivesWayToTheReason) {
  const auto cancelled_with = [&](auto error) {
    Future<int> future =
        asio::async_compose<const UseFuture&, void(error_code, int)>(
            [&, started = false](auto& self,
                                 error_code /*aborted*/ = {}) mutable {
              if (std::exchange(started, true)) return self.complete(error, 0);
              timer_.async_wait(std::move(self));
            },
            token_, timer_);
    future.Cancel(absl::AbortedError("why"));
    return Await(std::move(future)).status();
  };
  EXPECT_EQ(cancelled_with(make_error_code(std::errc::operation_canceled)),
            absl::AbortedError("why"));

  // A code that erelong does not know may mean anything, so it is kept too.
  const std::error_code foreign = make_error_code(std::io_errc::stream);
  const absl::Status status = cancelled_with(foreign);
  EXPECT_EQ(status.code(), StatusCode::kAborted);
  EXPECT_EQ(status.message(),
            "why; the operation ended with: " + foreign.message());
  EXPECT_TRUE(HasErrorCode(status, foreign));

  EXPECT_EQ(cancelled_with(error_code(asio::error::eof)),
            ErrorCodeToStatus(asio::error::eof));
}

TEST_F(UseFutureTest, ALimitIsGoneWhenTheOperationWins) {
  Future<void> posted = asio::post(io_, UseFuture(loop_, kLong));
  EXPECT_EQ(DefaultTimer().pending(), 1);
  EXPECT_EQ(Await(std::move(posted)), absl::OkStatus());
  EXPECT_EQ(DefaultTimer().pending(), 0);
}

TEST_F(UseFutureTest, AnOperationDoesNotStartLate) {
  Future<void> past_deadline = WithDeadline(
      absl::ZeroDuration(), [&] { return timer_.async_wait(token_); });
  Future<void> past_limit =
      timer_.async_wait(UseFuture(loop_, absl::ZeroDuration()));
  EXPECT_EQ(timer_.cancel(), 0);
  EXPECT_EQ(past_deadline.BlockingGet().code(), StatusCode::kDeadlineExceeded);
  EXPECT_EQ(past_limit.BlockingGet().code(), StatusCode::kDeadlineExceeded);
}

TEST_F(UseFutureTest, AnInlineStageCannotBlockTheLoop) {
  const absl::Status status = Await(asio::post(io_, token_).Then(Inline(), [&] {
    return timer_.async_wait(token_).BlockingGet();
  }));
  EXPECT_EQ(status.code(), StatusCode::kFailedPrecondition);
}

TEST(UseFutureThreadsTest, ATimeoutSignalsTheOperationOnItsStrand) {
  Running running(2);
  const auto strand = asio::make_strand(running.io);
  const UseFuture token((AsioExecutor(strand)));
  bool on_strand = false;
  absl::Notification signalled;
  std::shared_ptr<void> held;
  Future<void> operation = asio::async_initiate<const UseFuture&, void()>(
      [&](auto handler) {
        asio::get_associated_cancellation_slot(handler).assign(
            [&](asio::cancellation_type /*type*/) {
              on_strand = strand.running_in_this_thread();
              signalled.Notify();
            });
        held = std::make_shared<decltype(handler)>(std::move(handler));
      },
      token);
  EXPECT_EQ(
      Within(std::move(operation), absl::Milliseconds(1)).BlockingGet().code(),
      StatusCode::kDeadlineExceeded);
  signalled.WaitForNotification();
  EXPECT_TRUE(on_strand);
  Async(AsioExecutor(strand), [&] { held.reset(); })
      .BlockingGet()
      .IgnoreError();
}

TEST(UseFutureThreadsTest, StepsRunOnTheStrandEvenIfTheObjectIsNotOnIt) {
  Running running(2);
  const auto strand = asio::make_strand(running.io);
  asio::steady_timer timer(running.io, std::chrono::seconds(0));
  const UseFuture token((AsioExecutor(strand)));
  Future<bool> on_strand = asio::async_compose<const UseFuture&, void(bool)>(
      [&, started = false](auto& self, error_code /*error*/ = {}) mutable {
        if (std::exchange(started, true)) {
          return self.complete(strand.running_in_this_thread());
        }
        timer.async_wait(std::move(self));
      },
      token, timer);
  EXPECT_TRUE(*on_strand.BlockingGet());
}

Future<void> WaitOnOwnTimer(asio::any_io_executor strand,
                            std::chrono::microseconds time) {
  asio::steady_timer timer(strand, time);
  co_await Try(timer.async_wait(UseFuture(AsioExecutor(strand))));
}

TEST(UseFutureThreadsTest, OperationsAndTimeoutsRaceToOneResultEach) {
  constexpr int kRounds = 2000;
  Running running(2);
  Scope scope;
  absl::BlockingCounter unanswered(kRounds);
  for (int round = 0; round < kRounds; ++round) {
    const std::chrono::microseconds work(round % 400);
    const std::chrono::microseconds limit(200);
    scope
        .Run([&] {
          return Within(WaitOnOwnTimer(asio::make_strand(running.io), work),
                        limit);
        })
        .Finally(Inline(), [&](const absl::Status& status) {
          EXPECT_TRUE(status.ok() || absl::IsDeadlineExceeded(status))
              << status;
          unanswered.DecrementCount();
        });
  }
  EXPECT_EQ(scope.Join().BlockingGet(), absl::OkStatus());
  unanswered.Wait();
}

TEST(UseFutureThreadsTest, ACancelMayRaceWithTheContextsDestruction) {
  for (int round = 0; round < 200; ++round) {
    std::optional<asio::io_context> io(std::in_place);
    const UseFuture token(AsioExecutor(asio::make_strand(*io)));
    Future<void> never_run = asio::post(*io, token);
    std::jthread canceller([&] { never_run.Cancel(); });
    io.reset();
    canceller.join();
    EXPECT_EQ(never_run.BlockingGet().code(), StatusCode::kUnavailable);

    asio::io_context other;
    EXPECT_EQ(asio::post(other, token).BlockingGet().code(),
              StatusCode::kUnavailable);
  }
}

}  // namespace
}  // namespace erelong
