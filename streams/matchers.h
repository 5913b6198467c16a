// GoogleTest matchers for what a stream gives, and when.
//
//   erelong::Simulation simulation;
//   const auto ticks = erelong::Record(erelong::Interval(kSecond).Take(2));
//   EXPECT_THAT(ticks, erelong::Emits(1, 2));
//   EXPECT_THAT(ticks, erelong::EmitsAt(kSecond, 2 * kSecond));
//   EXPECT_THAT(ticks, erelong::Completes());

#ifndef ERELONG_STREAMS_MATCHERS_H_
#define ERELONG_STREAMS_MATCHERS_H_

#include <concepts>
#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/executor.h"
#include "erelong/streams/stream.h"
#include "erelong/timers/deadline.h"
#include "gmock/gmock.h"

namespace erelong {

// All that a stream did. Times count from the call of Record().
template <StreamItem T>
struct Transcript {
  std::vector<T> items;
  std::vector<absl::Duration> times;
  absl::Status status;
  absl::Duration end_time;

  friend void PrintTo(const Transcript& transcript, std::ostream* out) {
    *out << ::testing::PrintToString(transcript.items) << " at "
         << ::testing::PrintToString(transcript.times) << ", then "
         << transcript.status << " at " << transcript.end_time;
  }
};

// Runs `stream` to its end: in the thread's Simulation or, without one, by
// blocking. If a simulated stream can never end, the status says why.
template <StreamItem T>
Transcript<T> Record(Stream<T> stream) {
  const auto now = [] { return Deadline::After(absl::ZeroDuration()); };
  const Deadline start = now();
  const auto seen = std::make_shared<Transcript<T>>();
  seen->status = std::move(stream)
                     .ForEach(Inline(),
                              [seen, start, now](T item) {
                                seen->items.push_back(std::move(item));
                                seen->times.push_back(now() - start);
                              })
                     .BlockingGet();
  seen->end_time = now() - start;
  return std::move(*seen);
}

// Each of these matches a Transcript. An argument is a value, or a matcher.

// It gave just these items, in this order.
template <std::copy_constructible... Expected>
auto Emits(Expected... items) {
  return ::testing::ResultOf(
      "items", [](const auto& seen) -> const auto& { return seen.items; },
      ::testing::ElementsAre(std::move(items)...));
}

// It gave one item at each of these times.
template <std::convertible_to<::testing::Matcher<absl::Duration>>... Expected>
auto EmitsAt(Expected... times) {
  return ::testing::ResultOf(
      "times", [](const auto& seen) { return seen.times; },
      ::testing::ElementsAre(std::move(times)...));
}

// It ended at this time, with or without an error.
inline auto EndsAt(::testing::Matcher<absl::Duration> time) {
  return ::testing::ResultOf(
      "end", [](const auto& seen) { return seen.end_time; }, std::move(time));
}

inline auto EndsWithStatus(
    absl::StatusCode code,
    ::testing::Matcher<std::string> message = ::testing::_) {
  return ::testing::AllOf(
      ::testing::ResultOf(
          "code", [](const auto& seen) { return seen.status.code(); }, code),
      ::testing::ResultOf(
          "message",
          [](const auto& seen) { return std::string(seen.status.message()); },
          std::move(message)));
}

// It ended without an error.
inline auto Completes() { return EndsWithStatus(absl::StatusCode::kOk); }

}  // namespace erelong

#endif  // ERELONG_STREAMS_MATCHERS_H_
