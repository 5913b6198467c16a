// The one pointer that tells running code which request it belongs to.

#ifndef ERELONG_BASE_CONTEXT_H_
#define ERELONG_BASE_CONTEXT_H_

#include <utility>

#include "erelong/base/thread_state.h"

namespace erelong::internal {

// The layers above derive from this, and add what they need to know.
class Context {};

// Makes `context` the calling thread's until the end of the block.
class ScopedContext {
 public:
  explicit ScopedContext(const Context* context)
      : outer_(std::exchange(thread_state.context, context)) {}
  ScopedContext(const ScopedContext&) = delete;
  ScopedContext& operator=(const ScopedContext&) = delete;
  ~ScopedContext() { thread_state.context = outer_; }

 private:
  const Context* const outer_;
};

}  // namespace erelong::internal

#endif  // ERELONG_BASE_CONTEXT_H_
