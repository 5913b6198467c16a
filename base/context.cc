#include "erelong/base/context.h"

#include <atomic>

namespace erelong::internal {

Context::Context(const void* key) : parent_(Current().release()), key_(key) {
  if (parent_ != nullptr) settings = parent_->settings;
}

void Context::Releaser::operator()(const Context* context) const noexcept {
  // A loop, since ancestry may be deep. Acq_rel: every holder's use comes
  // before the deletion.
  while (context != nullptr &&
         context->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    delete std::exchange(context, context->parent_);
  }
}

const Context* Context::Find(const void* key) const {
  const Context* context = this;
  while (context != nullptr && context->key_ != key) context = context->parent_;
  return context;
}

}  // namespace erelong::internal
