// Coroutines that must not compile, or must get a warning. For clang alone: g++
// says nothing of a co_await that is ignored, if its result has a destructor.

#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"

namespace erelong {

Future<void> Write();

Future<void> IgnoredStatus() {
  // error: ignoring return value.*nodiscard
  co_await Write();
}

Future<void> CleanupOfALocal() {
  int local = 0;
  // error: AtExit\(\) calls its function after the coroutine's locals are gone
  co_await AtExit([&] { ++local; });
}

}  // namespace erelong
