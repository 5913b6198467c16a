// GoogleTest matchers for futures.
//
//   erelong::Future<int> answer = Ask();
//   EXPECT_THAT(answer, erelong::IsPending());
//   EXPECT_THAT(answer, erelong::SucceedsWith(testing::Gt(41)));
//   EXPECT_THAT(AskNobody(), erelong::FailsWith(absl::StatusCode::kNotFound));
//
// None consumes the future. All but IsPending() wait for it: they run the
// thread's Simulation or, without one, block for up to 30 seconds. A future
// that does not finish matches none of them, and the explanation says why.

#ifndef ERELONG_FUTURES_MATCHERS_H_
#define ERELONG_FUTURES_MATCHERS_H_

#include <concepts>
#include <ostream>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/testing/future_matcher.h"
#include "gmock/gmock.h"

namespace erelong {

// Has no result at this moment.
inline internal::PendingMatcher IsPending() { return {}; }

inline internal::SuccessMatcher Succeeds() { return {}; }

// `expected` is a value, or a matcher of one.
template <std::copy_constructible Expected>
internal::ValueMatcher<Expected> SucceedsWith(Expected expected) {
  return {std::move(expected)};
}

// An error that this has looked at does not count as unhandled.
inline internal::FailureMatcher FailsWith(
    absl::StatusCode code,
    ::testing::Matcher<std::string> message = ::testing::_) {
  return {code, std::move(message)};
}

// How GoogleTest shows a future.
template <typename T>
void PrintTo(const Future<T>& future, std::ostream* out) {
  const internal::AnyFuture& untyped = internal::ViewUntyped(future);
  if (!internal::PrintState(untyped, *out)) return;
  if constexpr (!std::is_void_v<T>) {
    internal::VisitValue<T>(untyped.get().Peek(), [&](const T& value) {
      *out << " with " << ::testing::PrintToString(value);
    });
  }
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_MATCHERS_H_
