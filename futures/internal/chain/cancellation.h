#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_CANCELLATION_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_CANCELLATION_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/base/platform.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/futures/internal/chain/source.h"

namespace erelong::internal {

// The reason, which all the sources that one cancellation marks share.
struct Signal : Pooled {
  // The canceller starts with these, and gives one to each source.
  static constexpr uint64_t kShares = uint64_t{1} << 62;

  explicit Signal(absl::Status why) : reason(std::move(why)) {}

  void Release(uint64_t count) noexcept;

  const absl::Status reason;
  Atomic<uint64_t> shares{kShares};
  // Its canceller has marked all that it could reach.
  Atomic<bool> spread{false};
};

// One signal on its way upstream. It first marks every source that it reaches,
// in a loop and with no user code, and only then runs hooks and answers
// consumers. So a hook that blocks cannot leave other work unmarked, and a
// consumer that hears finds all its work marked.
class Cancellation {
 public:
  // With `abandons`, nobody is going to wait for the work that this reaches.
  Cancellation(absl::Status reason, bool abandons)
      : signal_(new Signal(std::move(reason))), abandons_(abandons) {}
  Cancellation(const Cancellation&) = delete;
  Cancellation& operator=(const Cancellation&) = delete;
  ~Cancellation() { signal_->Release(shares_); }

  const absl::Status& reason() const { return signal_->reason; }

  // The caller keeps `source` alive during this call.
  void Add(Source& source) {
    source.AddRef();
    unmarked_.push_back(Tag(&source, abandons_ ? 1 : 0));
  }

  // Runs `task` after the marking. The last one added runs first, which puts
  // producers ahead of their consumers.
  void Later(TaskNode* task) { tasks_.PushFront(task); }

  // Fails `source`, which the caller alone may complete, with the reason.
  void Answer(Source& source);

  // Marks all that was added, and returns the tasks for the caller to run.
  TaskList MarkAll();

  // Marks all that was added, and runs the tasks on this thread.
  void Deliver();

 private:
  friend class Source;

  Signal* const signal_;
  uint64_t shares_ = Signal::kShares;
  // That of the source which is being marked.
  bool abandons_;
  // Each is a reference to a source, tagged with its `abandons_`.
  absl::InlinedVector<uintptr_t, 8> unmarked_;
  // Sources beyond which another canceller was still marking.
  std::vector<SourceRef> met_;
  TaskList tasks_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_CANCELLATION_H_
