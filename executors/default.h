// DefaultExecutor(): where work runs when nobody names a better place.
//
//   erelong::Async(erelong::DefaultExecutor(), Compress);
//
// The application chooses its kind when it builds:
//
//   --@erelong//executors:default=thread_pool   A thread a core, at least two.
//   --@erelong//executors:default=tbb           A oneTBB arena.
//   --@erelong//executors:default=inline        Inline().
//   --@erelong//executors:default=custom        See default_factory.h.
//
// This header's target is :default_executor, since :default is the flag.
//
// Thread-safe, and usable from static constructors and destructors.

#ifndef ERELONG_EXECUTORS_DEFAULT_H_
#define ERELONG_EXECUTORS_DEFAULT_H_

#include "erelong/executors/executor.h"

namespace erelong {

// The process's executor, which starts on first use, is never destroyed and
// does not hold up exit. If it cannot start, it refuses work with the cause,
// and the next call tries again. Under a Simulation, the simulation's executor.
Executor DefaultExecutor();

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_DEFAULT_H_
