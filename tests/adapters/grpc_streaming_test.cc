#include <atomic>
#include <chrono>
#include <functional>
#include <latch>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "erelong/adapters/grpc/streaming_client.h"
#include "erelong/adapters/grpc/streaming_server.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/sync/event.h"
#include "erelong/futures/timeout.h"
#include "erelong/streams/channel.h"
#include "erelong/streams/generator.h"
#include "erelong/streams/stream.h"
#include "erelong/timers/manual_clock.h"
#include "gmock/gmock.h"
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
using ::testing::HasSubstr;

// The texts "0", "1" and so on, and then `end`.
template <typename Message>
Stream<Message> Numbers(int count, absl::Status end = absl::OkStatus()) {
  for (int i = 0; i < count; ++i) co_yield With<Message>(absl::StrCat(i));
  co_await Try(end);
}

template <typename Message>
Stream<Message> Texts(std::vector<std::string> texts) {
  for (const std::string& text : texts) co_yield With<Message>(text);
}

struct SetsOnExit {
  ~SetsOnExit() { event->Set(); }
  Event* event;
};

// One message, and then silence until it is closed.
template <typename Message>
Stream<Message> OneThenSilence(Event* closed) {
  const SetsOnExit guard{closed};
  co_yield With<Message>("0");
  co_await Try(FailAfter(Deadline::Never()));
}

template <typename Message>
Stream<Message> Endless(size_t bytes, std::atomic<int>* produced) {
  while (true) {
    ++*produced;
    co_yield With<Message>(std::string(bytes, 'x'));
  }
}

Stream<Reply> Repeat(Stream<Request> requests) {
  return std::move(requests).Map(Inline(), [](const Request& request) {
    return With<Reply>(request.text());
  });
}

// The texts, with a space between them.
Future<Reply> Join(Stream<Reply> parts) {
  std::vector<std::string> texts;
  while (true) {
    const std::optional<Reply> part = co_await Try(parts.Next());
    if (!part.has_value()) co_return With<Reply>(absl::StrJoin(texts, " "));
    texts.push_back(part->text());
  }
}

std::string TextOf(Future<Reply> future) {
  const absl::StatusOr<Reply> reply = future.BlockingGet();
  return reply.ok() ? reply->text() : reply.status().ToString();
}

std::string NextText(Stream<Reply>& replies) {
  const absl::StatusOr<std::optional<Reply>> next =
      replies.Next().BlockingGet();
  if (!next.ok()) return next.status().ToString();
  return next->has_value() ? (*next)->text() : "the end";
}

absl::Status EndOf(Stream<Reply> replies) {
  return Join(std::move(replies)).BlockingGet().status();
}

void Await(const Event& event) { ASSERT_TRUE(event.Wait().BlockingGet().ok()); }

// Serves all three shapes with one handler. A download's one request is its
// stream of requests, and an upload's answer is its responses, joined.
class Peer final : private Echo::CallbackService {
 public:
  using Handler = std::function<Stream<Reply>(Stream<Request>)>;

  explicit Peer(Handler handler, Executor executor = Inline())
      : handler_(std::move(handler)), executor_(std::move(executor)) {}

  Loopback& loopback() { return loopback_; }
  auto* stub() { return loopback_.stub().async(); }

  Stream<Reply> StartDownload(const GrpcCallOptions& options = {}) {
    return CallServerStreaming(stub(), &Echo::Stub::async::Download,
                               With<Request>("0"), options);
  }
  Future<Reply> StartUpload(Stream<Request> requests,
                            const GrpcCallOptions& options = {}) {
    return CallClientStreaming(stub(), &Echo::Stub::async::Upload,
                               std::move(requests), options);
  }
  Stream<Reply> StartChat(Stream<Request> requests,
                          const GrpcCallOptions& options = {}) {
    return CallBidiStreaming(stub(), &Echo::Stub::async::Chat,
                             std::move(requests), options);
  }

 private:
  grpc::ServerWriteReactor<Reply>* Download(
      grpc::CallbackServerContext* context, const Request* request) override {
    return ServeServerStreaming(executor_, context, [this, request] {
      return handler_(Texts<Request>({request->text()}));
    });
  }
  grpc::ServerReadReactor<Request>* Upload(grpc::CallbackServerContext* context,
                                           Reply* reply) override {
    return ServeClientStreaming<Request>(
        executor_, context, reply, [this](Stream<Request> requests) {
          return Join(handler_(std::move(requests)));
        });
  }
  grpc::ServerBidiReactor<Request, Reply>* Chat(
      grpc::CallbackServerContext* context) override {
    return ServeBidiStreaming<Request>(executor_, context, handler_);
  }

  const Handler handler_;
  const Executor executor_;
  Loopback loopback_{*this};
};

enum class Shape { kDownload, kUpload, kChat };

class ShapeTest : public testing::TestWithParam<Shape> {
 protected:
  // A download sends "0" in place of `requests`.
  static Future<Reply> Call(Peer& peer,
                            Stream<Request> requests = Numbers<Request>(1),
                            const GrpcCallOptions& options = {}) {
    if (GetParam() == Shape::kUpload) {
      return peer.StartUpload(std::move(requests), options);
    }
    return Join(GetParam() == Shape::kChat
                    ? peer.StartChat(std::move(requests), options)
                    : peer.StartDownload(options));
  }

  // A handler that says nothing until it is cancelled.
  Peer::Handler Stall() {
    return [this](Stream<Request> /*requests*/) -> Stream<Reply> {
      const SetsOnExit guard{&stopped_};
      time_left_.Put(CurrentDeadline().remaining());
      co_await Try(FailAfter(Deadline::Never()));
    };
  }

  Mailbox<absl::Duration> time_left_;
  Event stopped_;
  Event closed_;
};

// The shapes whose client sends a stream.
class RequestsTest : public ShapeTest {};

INSTANTIATE_TEST_SUITE_P(Grpc, ShapeTest,
                         testing::Values(Shape::kDownload, Shape::kUpload,
                                         Shape::kChat));
INSTANTIATE_TEST_SUITE_P(Grpc, RequestsTest,
                         testing::Values(Shape::kUpload, Shape::kChat));

TEST_P(ShapeTest, ResponsesArriveInOrder) {
  ThreadPool pool({.threads = 2});
  Peer peer([](Stream<Request>) { return Numbers<Reply>(300); }, pool);
  EXPECT_EQ(TextOf(Call(peer)), TextOf(Join(Numbers<Reply>(300))));
}

TEST_P(RequestsTest, RequestsArriveInOrderOverTwoHops) {
  Peer last(Repeat);
  Peer first(
      [&](Stream<Request> all) { return last.StartChat(std::move(all)); });
  for (const int count : {0, 1, 300}) {
    EXPECT_EQ(TextOf(Call(first, Numbers<Request>(count))),
              TextOf(Join(Numbers<Reply>(count))));
  }
}

TEST_P(ShapeTest, AnErrorKeepsItsCodeAndALongOneIsCut) {
  Peer peer([](Stream<Request>) {
    return Numbers<Reply>(2, absl::NotFoundError(std::string(20'000, 'x')));
  });
  const absl::Status status = Call(peer).BlockingGet().status();
  EXPECT_EQ(status.code(), StatusCode::kNotFound);
  EXPECT_THAT(status.message(), HasSubstr("[cut from 20000 bytes]"));
}

TEST_P(ShapeTest, AHandlersExceptionFailsTheCall) {
  Peer peer([](Stream<Request>) -> Stream<Reply> {
    throw std::runtime_error("out of ink");
  });
  EXPECT_THAT(TextOf(Call(peer)), HasSubstr("out of ink"));
}

TEST_P(ShapeTest, TheHandlerSeesTheDeadlineAndACancellation) {
  Peer peer(Stall());
  Future<Reply> call = WithDeadline(absl::Hours(1), [&] { return Call(peer); });
  const absl::Duration left = time_left_.Take();
  EXPECT_GT(left, absl::Minutes(50));
  EXPECT_LT(left, absl::Minutes(62));  // gRPC rounds it up.
  call.Cancel(absl::AbortedError("no longer needed"));
  EXPECT_EQ(call.BlockingGet().status().code(), StatusCode::kAborted);
  Await(stopped_);
}

TEST_P(ShapeTest, ADeadlineOnlyOnTheWireEndsASilentCall) {
  Peer peer(Stall());
  const auto [sender, requests] = MakeChannel<Request>(1);
  const GrpcCallOptions options = {.configure = [](grpc::ClientContext& call) {
    call.set_deadline(std::chrono::system_clock::now() +
                      std::chrono::milliseconds(20));
  }};
  EXPECT_EQ(
      Call(peer, sender.AddConsumer(), options).BlockingGet().status().code(),
      StatusCode::kDeadlineExceeded);
}

TEST_P(ShapeTest, AScopeCancelsTheCallAndWaitsForIt) {
  Peer peer(Stall());
  Scope scope;
  Future<Reply> call =
      scope.Run([&] { return Call(peer, OneThenSilence<Request>(&closed_)); });
  time_left_.Take();
  scope.Cancel(absl::AbortedError("stopping"));
  EXPECT_EQ(call.BlockingGet().status().code(), StatusCode::kAborted);
  EXPECT_EQ(scope.Join().BlockingGet(), absl::OkStatus());
  Await(stopped_);
}

TEST_P(ShapeTest, AServersShutdownEndsBothSides) {
  Peer peer(Stall());
  Future<Reply> call = Call(peer, OneThenSilence<Request>(&closed_));
  time_left_.Take();
  peer.loopback().StopNow();
  Await(stopped_);
  EXPECT_FALSE(call.BlockingGet().ok());
}

TEST_P(ShapeTest, ALateCallOrOneWithBadMetadataIsNotSent) {
  std::atomic<int> calls = 0;
  Peer peer([&](Stream<Request> requests) {
    ++calls;
    return Repeat(std::move(requests));
  });
  EXPECT_THAT(
      TextOf(WithDeadline(absl::ZeroDuration(), [&] { return Call(peer); })),
      HasSubstr("DEADLINE_EXCEEDED"));
  EXPECT_THAT(
      TextOf(Call(peer, Numbers<Request>(1), {.metadata = {{"Bad", "x"}}})),
      HasSubstr("metadata key \"Bad\""));
  EXPECT_EQ(TextOf(Call(peer)), "0");
  EXPECT_EQ(calls, 1);
}

TEST_P(RequestsTest, AnEarlyEndClosesRequestsThatAreSilent) {
  for (const absl::Status& end : {absl::OkStatus(), absl::AbortedError("no")}) {
    Event closed;
    Peer peer([&](Stream<Request> requests) {
      return Concat(Repeat(std::move(requests)).Take(1),
                    EndedStream<Reply>(end));
    });
    EXPECT_EQ(TextOf(Call(peer, OneThenSilence<Request>(&closed))),
              end.ok() ? "0" : end.ToString());
    EXPECT_TRUE(closed.is_set());
  }
}

TEST_P(RequestsTest, AnEarlyEndClosesRequestsThatAreEndless) {
  std::atomic<int> produced = 0;
  Peer peer([](Stream<Request> all) { return Repeat(std::move(all)).Take(2); });
  EXPECT_EQ(TextOf(Call(peer, Endless<Request>(1, &produced))), "x x");
}

// Tells how its requests ended.
Stream<Reply> Drain(Stream<Request> requests, Event* started,
                    Promise<void> end) {
  started->Set();
  co_await Try(Shield([&] {
    return Join(Repeat(std::move(requests)))
        .Handle(Inline(), [end](const absl::StatusOr<Reply>& all) {
          end.Set(all.status());
          return all.status();
        });
  }));
}

TEST_P(RequestsTest, RequestsThatFailNeverLookCompleteToTheServer) {
  Event* started = nullptr;
  Promise<void> seen;
  Peer peer([&](Stream<Request> requests) {
    return Drain(std::move(requests), started, seen);
  });
  for (int round = 0; round < 50; ++round) {
    Event handler_started;
    started = &handler_started;
    auto [promise, end] = MakePromise<void>();
    seen = std::move(promise);
    auto [sender, last] = MakeChannel<Request>(1);
    Future<Reply> call =
        Call(peer, Concat(Numbers<Request>(round), std::move(last)));
    Await(handler_started);
    sender.Close(absl::DataLossError("bad disk"));
    EXPECT_EQ(call.BlockingGet().status(), absl::DataLossError("bad disk"));
    EXPECT_EQ(end.BlockingGet().code(), StatusCode::kCancelled);
  }
}

TEST_P(RequestsTest, ARequestThatIsTooLargeIsNotTheEnd) {
  Event started;
  Promise<void> seen;
  Peer peer([&](Stream<Request> requests) {
    return Drain(std::move(requests), &started, seen);
  });
  const std::string too_large(size_t{5} << 20, 'x');
  for (int round = 0; round < 20; ++round) {
    auto [promise, end] = MakePromise<void>();
    seen = std::move(promise);
    std::vector<std::string> texts = {"a", "b", too_large};
    if (round % 2 == 1) texts.emplace_back("c");
    EXPECT_EQ(Call(peer, Texts<Request>(texts)).BlockingGet().status().code(),
              StatusCode::kResourceExhausted);
    EXPECT_EQ(end.BlockingGet().code(), StatusCode::kCancelled);
  }
}

// A string field must be UTF-8, which only the receiver enforces.
TEST_P(RequestsTest, ARequestThatDoesNotParseIsNotTheEnd) {
  Peer peer(Repeat);
  EXPECT_EQ(TextOf(Call(peer, Texts<Request>({"a", "\xFF"}))),
            "INTERNAL: a gRPC message could not be parsed");
}

TEST(GrpcStreamingTest, AResponseThatDoesNotParseIsNotTheEnd) {
  Peer peer([](Stream<Request>) { return Texts<Reply>({"", "\xFF", "b"}); });
  Stream<Reply> replies = peer.StartDownload();
  EXPECT_EQ(NextText(replies), "");
  EXPECT_EQ(NextText(replies), "INTERNAL: a gRPC message could not be parsed");
}

TEST(GrpcStreamingTest, BothSidesTakeTurnsAndATimeoutLosesNoMessage) {
  Peer peer(Repeat);
  auto [sender, requests] = MakeChannel<Request>(1);
  Stream<Reply> replies = peer.StartChat(std::move(requests));
  for (const char* text : {"ping", "pong"}) {
    EXPECT_FALSE(
        Within(replies.Next(), absl::ZeroDuration()).BlockingGet().ok());
    ASSERT_TRUE(sender.Send(With<Request>(text)).BlockingGet().ok());
    EXPECT_EQ(NextText(replies), text);
  }
  sender.Close();
  EXPECT_EQ(NextText(replies), "the end");
}

TEST(GrpcStreamingTest, ClosingTheResponsesWaitsForTheRequestsToClose) {
  Event closed;
  Peer peer(Repeat);
  Stream<Reply> replies = peer.StartChat(OneThenSilence<Request>(&closed));
  EXPECT_EQ(NextText(replies), "0");
  EXPECT_EQ(replies.Close().BlockingGet(), absl::OkStatus());
  EXPECT_TRUE(closed.is_set());
}

TEST(GrpcStreamingTest, DroppingAStreamThatWasNeverReadCancelsTheHandler) {
  Event started;
  Event closed;
  Peer peer([&](Stream<Request>) -> Stream<Reply> {
    const SetsOnExit guard{&closed};
    started.Set();
    while (true) co_yield Reply();
  });
  Stream<Reply> replies = peer.StartDownload();
  Await(started);
  replies = {};
  Await(closed);
}

// Makes round trips, which gives what is not held back the time to go wrong.
void LetOtherCallsRun(int trips) {
  Peer peer(Repeat);
  for (int trip = 0; trip < trips; ++trip) {
    ASSERT_EQ(EndOf(peer.StartDownload()), absl::OkStatus());
  }
}

// One message is as large as the window of a Loopback.
constexpr size_t kLarge = 64 * 1024;
constexpr int kMostAhead = 20;

void ExpectFlatBacklog(Stream<Reply> messages,
                       const std::atomic<int>& produced) {
  for (int consumed = 1; consumed <= 100; ++consumed) {
    ASSERT_EQ(NextText(messages).size(), kLarge);
    if (consumed % 50 == 1) LetOtherCallsRun(50);
    ASSERT_LE(produced - consumed, kMostAhead);
  }
}

TEST(GrpcStreamingTest, ASlowClientSlowsTheServer) {
  std::atomic<int> produced = 0;
  Peer peer([&](Stream<Request>) { return Endless<Reply>(kLarge, &produced); });
  ExpectFlatBacklog(peer.StartDownload(), produced);
}

TEST(GrpcStreamingTest, ASlowServerSlowsTheClient) {
  std::atomic<int> produced = 0;
  Mailbox<Stream<Request>> received;
  const auto [silent, replies] = MakeChannel<Reply>(1);
  Peer peer([&, silent = silent](Stream<Request> requests) {
    received.Put(std::move(requests));
    return silent.AddConsumer();
  });
  Future<Reply> call = peer.StartUpload(Endless<Request>(kLarge, &produced));
  ExpectFlatBacklog(Repeat(received.Take()), produced);
  call.Cancel();
  EXPECT_EQ(call.BlockingGet().status().code(), StatusCode::kCancelled);
}

TEST(GrpcStreamingTest, ASlowClientSlowsItsOwnRequestsThroughTheServer) {
  std::atomic<int> produced = 0;
  Peer peer(Repeat);
  Scope scope;  // It waits for the generator, which uses `produced`.
  ExpectFlatBacklog(
      *scope
           .Run([&] {
             return peer.StartChat(Endless<Request>(kLarge, &produced));
           })
           .BlockingGet(),
      produced);
}

TEST(GrpcStreamingTest, RequestsThatOutliveTheirCallFail) {
  Mailbox<Stream<Request>> received;
  const auto [sender, requests] = MakeChannel<Request>(1);
  {
    Peer peer([&](Stream<Request> kept) {
      received.Put(std::move(kept));
      return Numbers<Reply>(1);
    });
    EXPECT_EQ(TextOf(Join(peer.StartChat(sender.AddConsumer()))), "0");
  }
  EXPECT_EQ(EndOf(Repeat(received.Take())).code(), StatusCode::kCancelled);
}

// It uses its captures, the request and the context after the call was
// cancelled: in a generator, or in an operator's function.
struct LateReader final : Echo::CallbackService {
  grpc::ServerWriteReactor<Reply>* Download(
      grpc::CallbackServerContext* context, const Request* request) override {
    const auto read_late = [this, context, request](int) -> Future<Reply> {
      waiting.Set();
      (co_await FailAfter(Deadline::Never())).IgnoreError();
      cancelled.Set();
      (co_await Shield([this] { return go_on.Wait(); })).IgnoreError();
      seen.Put(absl::StrCat(request->text(), context->IsCancelled()));
      co_return Reply();
    };
    if (in_operator) {
      return ServeServerStreaming(Inline(), context, [read_late] {
        return StreamOf(std::vector{0})
            .Map(Inline(), BorrowingIf(false, read_late));
      });
    }
    return ServeServerStreaming(Inline(), context,
                                [read_late]() -> Stream<Reply> {
                                  co_yield co_await Try(read_late(0));
                                });
  }

  bool in_operator = false;
  Event waiting;
  Event cancelled;
  Event go_on;
  Mailbox<std::string> seen;
};

TEST(GrpcStreamingTest, ACancelledCallKeepsItsRequestForWorkThatStillRuns) {
  for (const bool in_operator : {false, true}) {
    LateReader service;
    service.in_operator = in_operator;
    Loopback loopback(service);
    const std::string text(99, 'r');
    Stream<Reply> replies =
        CallServerStreaming(loopback.stub().async(),
                            &Echo::Stub::async::Download, With<Request>(text));
    Await(service.waiting);
    replies = {};
    Await(service.cancelled);
    LetOtherCallsRun(10);
    service.go_on.Set();
    EXPECT_EQ(service.seen.Take(), text + "1");
  }
}

enum class Cause { kError, kTimeout, kTake };

// A function on its pool uses the request after the pipeline has given it up.
struct Abandoner final : Echo::CallbackService {
  grpc::ServerWriteReactor<Reply>* Download(
      grpc::CallbackServerContext* context, const Request* request) override {
    const auto read_late = [this, request] {
      running.Set();
      go_on.wait();
      seen.Put(request->text());
      return Reply();
    };
    const auto work = [this, read_late](int item) -> Future<Reply> {
      if (item == 0 && cause != Cause::kTimeout) return First({});
      Future<Reply> late = Async(pool, BorrowingIf(false, read_late));
      return item == 0 ? First(std::move(late)) : std::move(late);
    };
    return ServeServerStreaming(Inline(), context, [this, work] {
      return StreamOf(cause == Cause::kTimeout ? std::vector{0}
                                               : std::vector{0, 1})
          .MapConcurrent(Inline(), 2, BorrowingIf(false, work))
          .Take(1);
    });
  }

  // The first item, which ends the pipeline once the function is running.
  Future<Reply> First(Future<Reply> late) {
    co_await Try(running.Wait());
    if (cause == Cause::kError) co_await Try(absl::DataLossError("bad disk"));
    if (cause == Cause::kTimeout) {
      co_await Try(Within(std::move(late), absl::ZeroDuration()));
    }
    co_return Reply();
  }

  Cause cause = Cause::kError;
  Event running;
  std::latch go_on{1};
  Mailbox<std::string> seen;
  ThreadPool pool{{.threads = 1}};
};

TEST(GrpcStreamingTest, ACallKeepsItsRequestForFunctionsThatItAbandoned) {
  for (const auto& [cause, code] :
       {std::pair(Cause::kError, StatusCode::kDataLoss),
        std::pair(Cause::kTimeout, StatusCode::kDeadlineExceeded),
        std::pair(Cause::kTake, StatusCode::kOk)}) {
    Abandoner service;
    service.cause = cause;
    Loopback loopback(service);
    const std::string text(99, 'r');
    Future<Reply> call = Join(CallServerStreaming(loopback.stub().async(),
                                                  &Echo::Stub::async::Download,
                                                  With<Request>(text)));
    Await(service.running);
    LetOtherCallsRun(30);
    service.go_on.count_down();
    EXPECT_EQ(service.seen.Take(), text);
    EXPECT_EQ(call.BlockingGet().status().code(), code);
  }
}

TEST(GrpcStreamingTest, TheEndDoesNotWaitForAPromiseThatATimeoutAbandoned) {
  Promise<void> abandoned;
  Peer peer([&](Stream<Request>) -> Stream<Reply> {
    auto [promise, future] = MakePromise<void>();
    abandoned = std::move(promise);
    co_await Try(WithinOr(std::move(future), absl::ZeroDuration()));
    co_yield With<Reply>("fallback");
  });
  EXPECT_EQ(TextOf(Join(peer.StartDownload())), "fallback");
  EXPECT_TRUE(abandoned.cancelled());
}

TEST(GrpcStreamingTest, AContextShowsTheServersMetadataAndServesOneCall) {
  Peer peer(Repeat);
  const auto context = std::make_shared<grpc::ClientContext>();
  const auto call = [&] {
    return TextOf(CallClientStreaming(peer.stub(), &Echo::Stub::async::Upload,
                                      Numbers<Request>(2), context));
  };
  EXPECT_EQ(call(), "0 1");
  EXPECT_EQ(context->GetServerInitialMetadata().count("erelong-answered"), 1U);
  EXPECT_THAT(call(), HasSubstr("that another call has used"));
}

// Its handlers add initial metadata of their own.
struct Annotator final : Echo::CallbackService {
  grpc::ServerReadReactor<Request>* Upload(grpc::CallbackServerContext* context,
                                           Reply* reply) override {
    context->AddInitialMetadata("shard", "7");
    return ServeClientStreaming<Request>(
        Inline(), context, reply, [](Stream<Request> requests) {
          return Join(Concat(Repeat(std::move(requests)).Take(1),
                             EndedStream<Reply>(absl::AbortedError("no"))));
        });
  }

  // As a proxy might, which copies the metadata of an upload.
  grpc::ServerBidiReactor<Request, Reply>* Chat(
      grpc::CallbackServerContext* context) override {
    context->AddInitialMetadata("erelong-answered", "1");
    return ServeBidiStreaming<Request>(Inline(), context, Repeat);
  }
};

TEST(GrpcStreamingTest, AnErrorWithMetadataEndsAnUploadThatIsSilent) {
  Annotator service;
  Loopback loopback(service);
  Event closed;
  EXPECT_EQ(TextOf(CallClientStreaming(loopback.stub().async(),
                                       &Echo::Stub::async::Upload,
                                       OneThenSilence<Request>(&closed))),
            "ABORTED: no");
}

TEST(GrpcStreamingTest, AStreamOfResponsesLeavesTheMetadataToItsConsumer) {
  Annotator service;
  Loopback loopback(service);
  const auto context = std::make_shared<grpc::ClientContext>();
  auto [sender, requests] = MakeChannel<Request>(1);
  Stream<Reply> replies =
      CallBidiStreaming(loopback.stub().async(), &Echo::Stub::async::Chat,
                        std::move(requests), context);
  for (int turn = 0; turn < 10; ++turn) {
    ASSERT_TRUE(sender.Send(With<Request>("ping")).BlockingGet().ok());
    ASSERT_EQ(NextText(replies), "ping");
    EXPECT_TRUE(
        context->GetServerInitialMetadata().contains("erelong-answered"));
  }
  sender.Close();
  EXPECT_EQ(NextText(replies), "the end");
}

// A server of plain gRPC, whose metadata does not mean that it has answered.
struct EarlyMetadata final : Echo::Service {
  grpc::Status Upload(grpc::ServerContext* /*context*/,
                      grpc::ServerReader<Request>* reader,
                      Reply* reply) override {
    reader->SendInitialMetadata();
    for (Request request; reader->Read(&request);) {
      *reply->mutable_text() += request.text();
      reading.Set();
    }
    return grpc::Status::OK;
  }

  Event reading;
};

TEST(GrpcStreamingTest, AnUploadOutlastsEarlyMetadataButNotItsDeadline) {
  EarlyMetadata service;
  Loopback loopback(service);
  const auto upload = [&](Stream<Request> requests) {
    return CallClientStreaming(
        loopback.stub().async(), &Echo::Stub::async::Upload,
        std::move(requests), {.configure = [](grpc::ClientContext& call) {
          call.set_deadline(std::chrono::system_clock::now() +
                            std::chrono::hours(1));
        }});
  };
  ManualClock clock;
  Event closed;
  Future<Reply> silent = WithTimer(
      clock.timer(), [&] { return upload(OneThenSilence<Request>(&closed)); });
  Await(service.reading);
  EXPECT_EQ(TextOf(upload(Numbers<Request>(10))), "0123456789");
  clock.Advance(absl::Hours(2));
  EXPECT_EQ(silent.BlockingGet().status().code(),
            StatusCode::kDeadlineExceeded);
}

TEST(GrpcStreamingTest, EitherSideMayLeaveAtAnyMessage) {
  ThreadPool pool({.threads = 2});
  std::atomic<int> calls = 0;
  Peer peer(
      [&](Stream<Request> requests) {
        return Repeat(std::move(requests)).Buffer(2).Take(++calls % 9);
      },
      pool);
  std::mt19937 random(14);
  std::vector<Future<Reply>> chats(300);
  for (Future<Reply>& chat : chats) {
    chat =
        Join(peer.StartChat(Numbers<Request>(random() % 9)).Take(random() % 9));
  }
  for (Future<Reply>& chat : chats) {
    EXPECT_THAT("0 1 2 3 4 5 6 7",
                testing::StartsWith(TextOf(std::move(chat))));
  }
}

}  // namespace
}  // namespace erelong
