// What one item of a stream costs.

#include <cstdint>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/time/time.h"
#include "benchmarks/drivers/harness.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/streams/channel.h"
#include "erelong/streams/generator.h"
#include "erelong/streams/stream.h"

namespace erelong::bench {
namespace {

constexpr int64_t kCapacity = 1024;

Stream<int64_t> Numbers(int64_t count) {
  return StreamOf(std::views::iota(int64_t{0}, count));
}

Stream<int64_t> Generate(int64_t count) {
  for (int64_t i = 0; i < count; ++i) co_yield i;
}

Future<void> Produce(Sender<int64_t> sender, int64_t count) {
  for (int64_t i = 0; i < count; ++i) co_await Try(sender.Send(i));
}

Future<void> Consume(Stream<int64_t> stream, int64_t count) {
  while (true) {
    const std::optional<int64_t> item = co_await Try(stream.Next());
    if (!item.has_value()) break;
    --count;
  }
  Require(count == 0, "every item would arrive");
}

Future<void> Sum(Stream<int64_t> stream) {
  return std::move(stream).ForEach(
      Inline(),
      [sum = int64_t{0}](int64_t item) mutable { Keep(sum += item); });
}

// Times `run(count)`, which starts on a pool of one thread.
template <typename Run>
Workload OnOneThread(int64_t count, Run run) {
  return [=](Meter& meter) {
    ThreadPool pool({.threads = 1});
    TimeWarm(meter, count, [&](int64_t n) {
      Require(Async(pool, [&] { return run(n); }).BlockingGet().ok(),
              "the stream would succeed");
    });
  };
}

// A producer and a consumer, each a coroutine, on the calling executor.
Future<void> ThroughAChannel(int64_t count) {
  auto [sender, stream] = MakeChannel<int64_t>(kCapacity);
  Produce(std::move(sender), count).Detach();
  return Consume(std::move(stream), count);
}

// The same, with a thread for each producer.
Workload FromThreads(int producers) {
  return [=](Meter& meter) {
    ThreadPool theirs({.threads = producers});
    OnOneThread(1'000'000, [&](int64_t count) {
      auto [sender, stream] = MakeChannel<int64_t>(kCapacity);
      for (int i = 0; i < producers; ++i) {
        Async(theirs, [to = sender, each = count / producers] {
          return Produce(to, each);
        }).Detach();
      }
      return Consume(std::move(stream), count);
    })(meter);
  };
}

Future<void> MapFilterSum(int64_t count) {
  return Sum(Numbers(count)
                 .Map(Inline(), [](int64_t item) { return item * 3; })
                 .Filter(Inline(), [](int64_t item) { return item % 2 == 0; }));
}

void MapSixteenAtATime(Meter& meter) {
  ThreadPool workers({.threads = 2});
  OnOneThread(200'000, [&](int64_t count) {
    return Sum(Numbers(count).MapConcurrent(
        workers, 16, [](int64_t item) { return item * 3; }));
  })(meter);
}

// Each receive waits, so its timeout is armed and then cancelled.
Future<void> ReceiveUnderTimeouts(int64_t count) {
  auto channel = MakeChannel<int64_t>(1);
  for (int64_t i = 0; i < count; ++i) {
    auto next = Within(channel.second.Next(), absl::Seconds(10));
    co_await Try(channel.first.Send(i));
    const std::optional<int64_t> item = co_await Try(std::move(next));
    Require(item == i, "the item would arrive");
  }
}

}  // namespace

void RegisterWorkloads() {
  Register("channel/one_thread", OnOneThread(1'000'000, ThroughAChannel));
  Register("channel/two_threads", FromThreads(1));
  Register("channel/four_producers", FromThreads(4));
  Register("generator/item", OnOneThread(1'000'000, [](int64_t count) {
             return Sum(Generate(count));
           }));
  Register("map_filter_sum", OnOneThread(10'000'000, MapFilterSum));
  Register("map_concurrent/16", MapSixteenAtATime);
  Register("receive_under_timeout", OnOneThread(500'000, ReceiveUnderTimeouts));
}

}  // namespace erelong::bench
