#include "erelong/base/context.h"

#include <atomic>

namespace erelong::internal {

Context::Context(const void* key) : parent_(Current()), key_(key) {
  if (parent_ != nullptr) settings = parent_->settings;
}

Context::~Context() = default;

void Context::Releaser::operator()(const Context* context) const noexcept {
  // A loop, since ancestry may be deep. Acq_rel: every holder's use comes
  // before the deletion.
  while (context != nullptr &&
         context->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    delete std::exchange(context, context->parent_.release());
  }
}

const Context* Context::Find(const void* key) const {
  const Context* context = this;
  while (context != nullptr && context->key_ != key) {
    context = context->parent_.get();
  }
  return context;
}

}  // namespace erelong::internal
