// The parts of base/ that futures/sync/primitives.h publishes.

#ifndef ERELONG_BASE_PRIMITIVES_H_
#define ERELONG_BASE_PRIMITIVES_H_

#include "erelong/base/block_pool.h"      // IWYU pragma: export
#include "erelong/base/closable_count.h"  // IWYU pragma: export
#include "erelong/base/intrusive_list.h"  // IWYU pragma: export
#include "erelong/base/platform.h"        // IWYU pragma: export
#include "erelong/base/spin_lock.h"       // IWYU pragma: export

#endif  // ERELONG_BASE_PRIMITIVES_H_
