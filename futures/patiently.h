// Patiently(): for an operation that cannot be taken back, such as a send.
//
//   return erelong::Patiently(std::move(sent));
//
// A timeout on it cancels it, and then waits for its answer. So the caller
// hears of a timeout only if the operation did not happen, and else of its
// result. The operation must answer a cancellation at once.

#ifndef ERELONG_FUTURES_PATIENTLY_H_
#define ERELONG_FUTURES_PATIENTLY_H_

#include <utility>

#include "erelong/futures/future.h"
#include "erelong/futures/internal/chain/new_source.h"

namespace erelong {

// It holds for Within(), WithinOr() and WithDeadline() around this very future.
template <FutureValue T>
Future<T> Patiently(Future<T> operation) {
  return internal::Access::Wrap<T>(
      internal::BehindNewSource(internal::Access::Release(std::move(operation)),
                                internal::Source::Kind::kPatient));
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_PATIENTLY_H_
