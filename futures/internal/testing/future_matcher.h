// How the matchers look at a future. GoogleTest passes it as const and may ask
// twice, so they read its outcome in place.

#ifndef ERELONG_FUTURES_INTERNAL_TESTING_FUTURE_MATCHER_H_
#define ERELONG_FUTURES_INTERNAL_TESTING_FUTURE_MATCHER_H_

#include <optional>
#include <ostream>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "gmock/gmock.h"

namespace erelong::internal {

template <typename T>
const AnyFuture& ViewUntyped(const Future<T>& future) {
  return Access::Untyped(const_cast<Future<T>&>(future));
}

// The outcome, which the future keeps. If none comes, `listener` hears why.
std::optional<Outcome> AwaitOutcome(const AnyFuture& future,
                                    ::testing::MatchResultListener& listener);

// Prints the state of `future`. True if a value should follow.
bool PrintState(const AnyFuture& future, std::ostream& out);

template <typename T, typename Visit>
auto VisitValue(Outcome outcome, Visit visit) {
  outcome = outcome.View();
  if constexpr (Packed<T>) {
    return visit(Held<T>(outcome).value());
  } else {
    return visit(Box<T>::At(outcome.word())->value);
  }
}

class PendingMatcher {
 public:
  using is_gtest_matcher = void;

  template <typename T>
  bool MatchAndExplain(const Future<T>& future, std::ostream* /*out*/) const {
    return future.valid() && !future.ready();
  }

  void DescribeTo(std::ostream* out) const { *out << "is pending"; }
  void DescribeNegationTo(std::ostream* out) const { *out << "is not pending"; }
};

class FailureMatcher {
 public:
  using is_gtest_matcher = void;

  FailureMatcher(absl::StatusCode code, ::testing::Matcher<std::string> message)
      : code_(code), message_(std::move(message)) {}

  template <typename T>
  bool MatchAndExplain(const Future<T>& future,
                       ::testing::MatchResultListener* listener) const {
    return Matches(AwaitOutcome(ViewUntyped(future), *listener));
  }

  void DescribeTo(std::ostream* out) const { Describe("fails", *out); }
  void DescribeNegationTo(std::ostream* out) const {
    Describe("does not fail", *out);
  }

 private:
  bool Matches(std::optional<Outcome> outcome) const;
  void Describe(const char* verb, std::ostream& out) const;

  absl::StatusCode code_;
  ::testing::Matcher<std::string> message_;
};

class SuccessMatcher {
 public:
  using is_gtest_matcher = void;

  template <typename T>
  bool MatchAndExplain(const Future<T>& future,
                       ::testing::MatchResultListener* listener) const {
    const std::optional<Outcome> outcome =
        AwaitOutcome(ViewUntyped(future), *listener);
    return outcome.has_value() && outcome->ok();
  }

  void DescribeTo(std::ostream* out) const { *out << "succeeds"; }
  void DescribeNegationTo(std::ostream* out) const {
    *out << "does not succeed";
  }
};

template <typename T>
class TypedValueMatcher {
 public:
  using is_gtest_matcher = void;

  explicit TypedValueMatcher(::testing::Matcher<const T&> value)
      : value_(std::move(value)) {}

  bool MatchAndExplain(const Future<T>& future,
                       ::testing::MatchResultListener* listener) const {
    const std::optional<Outcome> outcome =
        AwaitOutcome(ViewUntyped(future), *listener);
    return outcome.has_value() && outcome->ok() &&
           VisitValue<T>(*outcome, [&](const T& value) {
             return value_.MatchAndExplain(value, listener);
           });
  }

  void DescribeTo(std::ostream* out) const {
    value_.DescribeTo(&(*out << "succeeds with a value that "));
  }
  void DescribeNegationTo(std::ostream* out) const {
    value_.DescribeTo(&(*out << "does not succeed with a value that "));
  }

 private:
  ::testing::Matcher<const T&> value_;
};

// Learns the type of the value from the future that it is used on.
template <typename Expected>
struct ValueMatcher {
  template <IsFuture F>
  // NOLINTNEXTLINE(google-explicit-constructor): how GoogleTest asks for one.
  operator ::testing::Matcher<F>() const {
    using T = ValueOf<F>;
    static_assert(!std::is_void_v<T>,
                  "a Future<void> has no value: use Succeeds()");
    return TypedValueMatcher<T>(::testing::MatcherCast<const T&>(expected));
  }

  Expected expected;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_TESTING_FUTURE_MATCHER_H_
