// The one pointer that follows a request: its values, deadline, scope, timer
// and trace. Null when the request uses none of them.

#ifndef ERELONG_BASE_CONTEXT_H_
#define ERELONG_BASE_CONTEXT_H_

#include <cstddef>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/base/platform.h"
#include "erelong/base/thread_state.h"

namespace erelong::internal {

class CancelGroup;
class StageRecorder;

// What a context inherits from its parent. The pointers are borrowed from the
// context that set them, which its descendants keep alive.
struct Settings {
  Nanos deadline = kNever;
  // Set with `deadline`, so that code which knows no clock can check it.
  absl::Status (*check_deadline)(const Settings&) = nullptr;
  TimerCore* timer = nullptr;
  CancelGroup* group = nullptr;
  StageRecorder* recorder = nullptr;
};

// Immutable once shared, and reference-counted. A feature derives from it to
// own what it adds.
class Context : public Pooled {
 public:
  struct Releaser {
    void operator()(const Context* context) const noexcept;
  };
  using Ref = std::unique_ptr<const Context, Releaser>;

  // A new reference to the calling thread's context, which may be null.
  static Ref Current() {
    const Context* current = thread_state.context;
    // Relaxed: whoever installed the context holds a reference.
    if (current) current->references_.fetch_add(1, std::memory_order_relaxed);
    return Ref(current);
  }

  // A child of the calling thread's context, with one reference. `key` names
  // the value that it adds, if any.
  explicit Context(const void* key = nullptr);
  virtual ~Context();

  // The nearest context, from this one up, that adds a value under `key`.
  const Context* Find(const void* key) const;

  Settings settings;

 private:
  mutable Atomic<size_t> references_{1};
  mutable Ref parent_;
  const void* const key_;
};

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

// kDeadlineExceeded if the calling thread's context is past its deadline.
inline absl::Status CheckDeadline() {
  const Context* context = thread_state.context;
  if (context == nullptr || context->settings.deadline == kNever) {
    return absl::OkStatus();
  }
  return context->settings.check_deadline(context->settings);
}

}  // namespace erelong::internal

#endif  // ERELONG_BASE_CONTEXT_H_
