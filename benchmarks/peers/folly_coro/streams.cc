// Folly's side of drivers/streams.h.

#include "benchmarks/drivers/streams.h"

#include <folly/coro/AsyncGenerator.h>
#include <folly/coro/AsyncScope.h>
#include <folly/coro/BlockingWait.h>
#include <folly/coro/BoundedQueue.h>
#include <folly/coro/Collect.h>
#include <folly/coro/Filter.h>
#include <folly/coro/Generator.h>
#include <folly/coro/Task.h>
#include <folly/coro/Timeout.h>
#include <folly/coro/Transform.h>
#include <folly/executors/CPUThreadPoolExecutor.h>
#include <folly/futures/HeapTimekeeper.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "benchmarks/drivers/harness.h"

namespace erelong::bench {
namespace {

namespace coro = folly::coro;

template <bool kOneProducer>
using Queue = coro::BoundedQueue<int64_t, kOneProducer, true>;

// Here and below, trying first spares a coroutine frame.
template <bool kOneProducer>
coro::Task<void> Produce(Queue<kOneProducer>& queue, int64_t first,
                         int64_t end) {
  for (int64_t i = first; i < end; ++i) {
    if (!queue.try_enqueue(i)) co_await queue.enqueue(i);
  }
}

template <bool kOneProducer>
coro::Task<int64_t> Consume(Queue<kOneProducer>& queue, int64_t count) {
  int64_t sum = 0;
  for (int64_t item = 0; count > 0; --count, sum += item) {
    if (!queue.try_dequeue(item)) co_await queue.dequeue(item);
  }
  co_return sum;
}

coro::AsyncGenerator<int64_t> Generate(int64_t count) {
  for (int64_t i = 0; i < count; ++i) co_yield i;
}

template <typename Generator>
coro::Task<int64_t> Sum(Generator generator) {
  int64_t sum = 0;
  while (auto item = co_await generator.next()) sum += *item;
  co_return sum;
}

coro::Task<int64_t> Triple(int64_t item) { co_return 3 * item; }

coro::Generator<coro::TaskWithExecutor<int64_t>&&> Calls(
    folly::Executor* workers, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    co_yield co_withExecutor(workers, Triple(i));
  }
}

// Folly has no such map of a stream, so this keeps all the results.
coro::Task<int64_t> SumOfCalls(folly::Executor* workers, int64_t count) {
  const std::vector<int64_t> all =
      co_await coro::collectAllWindowed(Calls(workers, count), kCallsAtOnce);
  co_return std::accumulate(all.begin(), all.end(), int64_t{0});
}

coro::Task<void> Echo(Queue<true>& requests, Queue<true>& replies,
                      int64_t count) {
  for (; count > 0; --count) {
    const int64_t item = co_await requests.dequeue();
    if (!replies.try_enqueue(item)) co_await replies.enqueue(item);
  }
}

coro::Task<int64_t> AskEcho(Queue<true>& requests, Queue<true>& replies,
                            int64_t count) {
  folly::HeapTimekeeper keeper;
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (!requests.try_enqueue(i)) co_await requests.enqueue(i);
    sum += co_await coro::timeoutNoDiscard(
        replies.dequeue(), std::chrono::seconds(kReceiveTimeoutSeconds),
        &keeper);
  }
  co_return sum;
}

class FollyStreams {
 public:
  int64_t Channel(int64_t count, int producers, int threads) {
    return producers == 1 ? Through<true>(count, producers, threads)
                          : Through<false>(count, producers, threads);
  }

  int64_t Generator(int64_t count) { return Run(Sum(Generate(count))); }

  int64_t MapFilterSum(int64_t count) {
    return Run(Sum(coro::filter(
        coro::transform(Generate(count), [](int64_t i) { return 3 * i; }),
        [](int64_t i) { return i % 2 == 0; })));
  }

  int64_t MapConcurrently(int64_t count) {
    folly::CPUThreadPoolExecutor workers(kMapWorkers);
    return coro::blockingWait(
        co_withExecutor(&workers, SumOfCalls(&workers, count)));
  }

  int64_t ReceiveUnderTimeout(int64_t count) {
    Queue<true> requests(1);
    Queue<true> replies(1);
    // blockingWait() drives both on this thread, which is cheaper than a pool.
    return std::get<0>(coro::blockingWait(coro::collectAll(
        AskEcho(requests, replies, count), Echo(requests, replies, count))));
  }

 private:
  template <bool kOneProducer>
  int64_t Through(int64_t count, int producers, int threads) {
    Queue<kOneProducer> queue(kChannelCapacity);
    folly::CPUThreadPoolExecutor theirs(std::max(threads, 1));
    coro::AsyncScope scope;
    const int64_t each = count / producers;
    for (int i = 0; i < producers; ++i) {
      scope.add(co_withExecutor(threads == 0 ? &pool_ : &theirs,
                                Produce(queue, i * each, (i + 1) * each)));
    }
    const int64_t sum = Run(Consume(queue, count));
    coro::blockingWait(scope.joinAsync());
    return sum;
  }

  int64_t Run(coro::Task<int64_t> task) {
    return coro::blockingWait(co_withExecutor(&pool_, std::move(task)));
  }

  folly::CPUThreadPoolExecutor pool_{1};
};

const Family kFamily(RegisterStreams<FollyStreams>);

}  // namespace
}  // namespace erelong::bench
