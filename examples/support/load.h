// A load generator whose callers do not wait for each other, like real users.

#ifndef ERELONG_EXAMPLES_SUPPORT_LOAD_H_
#define ERELONG_EXAMPLES_SUPPORT_LOAD_H_

#include <functional>

#include "absl/time/time.h"
#include "erelong/futures/future.h"

namespace examples {

struct Trial {
  int successes = 0;
  absl::Duration p50;  // Over all calls, whatever their result.
  absl::Duration p99;
  absl::Duration length;
};

// Makes one or more calls at a steady rate, and blocks until all have ended.
Trial OfferLoad(int calls, int per_second,
                const std::function<erelong::Future<void>()>& call);

}  // namespace examples

#endif  // ERELONG_EXAMPLES_SUPPORT_LOAD_H_
