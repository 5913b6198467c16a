// erelong's side of drivers/streams.h.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/time/time.h"
#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/streams.h"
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

constexpr auto kTriple = [](int64_t item) { return 3 * item; };

Stream<int64_t> Numbers(int64_t count) {
  return StreamOf(std::views::iota(int64_t{0}, count));
}

Stream<int64_t> Generate(int64_t count) {
  for (int64_t i = 0; i < count; ++i) co_yield i;
}

Future<void> Produce(Executor executor, Sender<int64_t> sender, int64_t first,
                     int64_t end) {
  co_await SwitchTo(std::move(executor));
  for (int64_t i = first; i < end; ++i) co_await Try(sender.Send(i));
}

Future<int64_t> Consume(Stream<int64_t> stream) {
  int64_t sum = 0;
  while (const std::optional<int64_t> item = co_await Try(stream.Next())) {
    sum += *item;
  }
  co_return sum;
}

Future<int64_t> Sum(Stream<int64_t> stream) {
  int64_t sum = 0;
  co_await Try(std::move(stream).ForEach(
      Inline(), [&sum](int64_t item) { sum += item; }));
  co_return sum;
}

Future<void> Echo(Stream<int64_t> requests, Sender<int64_t> replies) {
  while (const std::optional<int64_t> item = co_await Try(requests.Next())) {
    co_await Try(replies.Send(*item));
  }
}

Future<int64_t> AskEcho(int64_t count) {
  auto [ask, requests] = MakeChannel<int64_t>(1);
  auto [reply, replies] = MakeChannel<int64_t>(1);
  Echo(std::move(requests), std::move(reply)).Detach();
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    co_await Try(ask.Send(i));
    const std::optional<int64_t> item = co_await Try(
        Within(replies.Next(), absl::Seconds(kReceiveTimeoutSeconds)));
    sum += item.value_or(0);
  }
  co_return sum;
}

class ErelongStreams {
 public:
  int64_t Channel(int64_t count, int producers, int threads) {
    const ThreadPool theirs({.threads = std::max(threads, 1)});
    return Run([&] {
      auto [sender, stream] = MakeChannel<int64_t>(kChannelCapacity);
      const int64_t each = count / producers;
      for (int i = 0; i < producers; ++i) {
        Produce(threads == 0 ? pool_ : theirs, sender, i * each, (i + 1) * each)
            .Detach();
      }
      return Consume(std::move(stream));
    });
  }

  int64_t Generator(int64_t count) {
    return Run([=] { return Sum(Generate(count)); });
  }

  int64_t MapFilterSum(int64_t count) {
    return Run([=] {
      return Sum(
          Numbers(count).Map(Inline(), kTriple).Filter(Inline(), [](int64_t i) {
            return i % 2 == 0;
          }));
    });
  }

  int64_t MapConcurrently(int64_t count) {
    const ThreadPool workers({.threads = kMapWorkers});
    return Run([&] {
      return Sum(Numbers(count).MapConcurrent(workers, kCallsAtOnce, kTriple));
    });
  }

  int64_t ReceiveUnderTimeout(int64_t count) {
    return Run([=] { return AskEcho(count); });
  }

 private:
  int64_t Run(auto start) {
    return Async(pool_, std::move(start)).BlockingGet().value_or(-1);
  }

  const ThreadPool pool_{{.threads = 1}};
};

const Family kFamily(RegisterStreams<ErelongStreams>);

}  // namespace
}  // namespace erelong::bench
