#include "erelong/executors/default_factory.h"

namespace erelong {

Executor MakeDefaultExecutor() { return Inline(); }

}  // namespace erelong
