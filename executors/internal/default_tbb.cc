#include "absl/base/no_destructor.h"
#include "erelong/executors/default_factory.h"
#include "erelong/executors/tbb_arena.h"

namespace erelong {

Executor MakeDefaultExecutor() {
  static const absl::NoDestructor<TbbArena> arena(
      TbbArenaOptions{.name = "erelong"});
  return *arena;
}

}  // namespace erelong
