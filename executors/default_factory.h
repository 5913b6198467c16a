// How an application supplies its own DefaultExecutor(). It defines
//
//   erelong::Executor erelong::MakeDefaultExecutor() {
//     static absl::NoDestructor<ThreadPool> pool(
//         ThreadPoolOptions{.name = "app", .threads = 16});
//     return *pool;
//   }
//
// in a cc_library that depends on @erelong//executors:default_factory, and
// builds with
//
//   --@erelong//executors:default=custom --@erelong//executors:custom=//my:lib
//
// The library may use any executor, but not DefaultExecutor().

#ifndef ERELONG_EXECUTORS_DEFAULT_FACTORY_H_
#define ERELONG_EXECUTORS_DEFAULT_FACTORY_H_

#include "erelong/executors/executor.h"

namespace erelong {

// Called by the first DefaultExecutor(), and by later ones only for as long as
// it returns a pool that could not start. Calls never overlap. The last handle
// is never destroyed.
Executor MakeDefaultExecutor();

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_DEFAULT_FACTORY_H_
