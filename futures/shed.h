// IsShed(): tells a call that a policy turned away from one that a backend
// failed. The codes are the same, but a call that was shed says nothing about
// the backend's health, so a CircuitBreaker does not count it.
//
//   if (full) return erelong::AsShed(absl::ResourceExhaustedError("full"));

#ifndef ERELONG_FUTURES_SHED_H_
#define ERELONG_FUTURES_SHED_H_

#include "absl/status/status.h"

namespace erelong {

// True of the errors that the limiters and CircuitBreaker make. The mark is a
// payload, so it survives copies of the status.
bool IsShed(const absl::Status& status);

// `status`, marked so that IsShed() is true of it, unless it is OK.
absl::Status AsShed(absl::Status status);

}  // namespace erelong

#endif  // ERELONG_FUTURES_SHED_H_
