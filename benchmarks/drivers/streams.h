// What one item of a stream costs. Each workload moves the numbers from 0 up to
// a count, and gives their sum.

#ifndef ERELONG_BENCHMARKS_DRIVERS_STREAMS_H_
#define ERELONG_BENCHMARKS_DRIVERS_STREAMS_H_

#include <concepts>
#include <cstdint>

#include "benchmarks/drivers/harness.h"

namespace erelong::bench {

inline constexpr int kChannelCapacity = 1024;
inline constexpr int kCallsAtOnce = 16;
inline constexpr int kMapWorkers = 2;
inline constexpr int kReceiveTimeoutSeconds = 10;

template <typename T>
concept Streams = requires(T streams, int64_t count) {
  // A consumer task on one thread, and producer tasks that send each number
  // singly. With no threads of their own, they share the consumer's.
  {
    streams.Channel(count, /*producers=*/1, /*threads=*/0)
  } -> std::same_as<int64_t>;
  streams.Generator(count);
  // Triples each number, and keeps the even results.
  streams.MapFilterSum(count);
  // Triples each number on a pool, and takes the results in order.
  streams.MapConcurrently(count);
  // On one thread, sends each number to a task that sends it back. So every
  // receive of a reply has to wait, and arms its timeout.
  streams.ReceiveUnderTimeout(count);
};

inline int64_t SumBelow(int64_t count) { return count * (count - 1) / 2; }
inline int64_t SumOfTriples(int64_t count) { return 3 * SumBelow(count); }
inline int64_t SumOfEvenTriples(int64_t count) {
  return 6 * SumBelow((count + 1) / 2);
}

template <Streams S, typename... Args>
Workload Summing(int64_t items, int64_t (*expected)(int64_t),
                 int64_t (S::*run)(int64_t, Args...), Args... args) {
  return [=](Meter& meter) {
    S streams;
    TimeWarm(meter, items, [&](int64_t count) {
      Require((streams.*run)(count, args...) == expected(count),
              "every item would arrive once");
    });
  };
}

template <Streams S>
void RegisterStreams() {
  constexpr int64_t kItems = 4'000'000;
  Register("stream/channel_on_1_thread",
           Summing(kItems, SumBelow, &S::Channel, 1, 0));
  Register("stream/channel_across_2",
           Summing(kItems, SumBelow, &S::Channel, 1, 1));
  Register("stream/channel_from_4",
           Summing(kItems / 2, SumBelow, &S::Channel, 4, 4));
  Register("stream/generator", Summing(5 * kItems, SumBelow, &S::Generator));
  Register("stream/map_filter_sum",
           Summing(5 * kItems, SumOfEvenTriples, &S::MapFilterSum));
  Register("stream/map_16_at_once",
           Summing(400'000, SumOfTriples, &S::MapConcurrently));
  Register("stream/receive_under_timeout",
           Summing(400'000, SumBelow, &S::ReceiveUnderTimeout));
}

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_DRIVERS_STREAMS_H_
