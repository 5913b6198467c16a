// g++ 12 refuses a coroutine, with one error that says what to do.

#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"

// error: erelong: g\+\+ 12 miscompiles coroutines: use clang 19 or g\+\+ 13 or later, or define ERELONG_ALLOW_GCC12_COROUTINES to accept the risk
erelong::Future<int> One() { co_return 1; }
