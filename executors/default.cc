#include "erelong/executors/default.h"

#include "absl/base/no_destructor.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/default_factory.h"

namespace erelong {

Executor DefaultExecutor() {
  if (internal::World* world = internal::thread_state.world) {
    return Executor(&world->executor());
  }
  static const absl::NoDestructor<Executor> executor(MakeDefaultExecutor());
  return *executor;
}

}  // namespace erelong
