// A coroutine, apart from its frame and its type. The one node is the source of
// its future, the continuation of what it awaits, the task that resumes it, and
// the roster of the work that it starts.
//
//   body --co_return--------------------------+
//     |                                       v
//     +--Try() fails--> cancel borrowers --> wait for them --> destroy the
//     frame
//                                                                   |
//                                complete <-- AtExit() functions <--+

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_COROUTINE_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_COROUTINE_H_

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <new>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/futures/internal/chain/chain.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/internal/request/lender.h"
#include "erelong/futures/internal/request/recorder.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {

// The size of the frame that this thread allocated last.
extern constinit thread_local size_t newest_frame_bytes;

// No compiler says what alignment a frame needs, so each gets a cache line's,
// which blocks of these sizes have.
class FrameMemory {
 public:
  static void* Allocate(size_t bytes) {
    newest_frame_bytes = bytes;
    return IsPooled(bytes)
               ? AllocateBlock(Rounded(bytes))
               : ::operator new(bytes, std::align_val_t{kAlignment});
  }
  static void Free(void* frame, size_t bytes) noexcept {
    IsPooled(bytes) ? DeallocateBlock(frame, Rounded(bytes))
                    : ::operator delete(frame, std::align_val_t{kAlignment});
  }

 private:
  static constexpr size_t kAlignment = 64;

  static constexpr size_t Rounded(size_t bytes) {
    return (bytes + kAlignment - 1) / kAlignment * kAlignment;
  }
  static constexpr bool IsPooled(size_t bytes) {
    return kPoolBlocks && bytes <= kLargestBlock;
  }
};

// A function to call when a coroutine has ended.
class Cleanup : public Pooled {
 public:
  virtual ~Cleanup() = default;
  virtual Chain Start() noexcept = 0;

  Cleanup* next = nullptr;
};

class Coroutine final : public Source,
                        private Lender,
                        private TaskNode,
                        private Vigil {
 public:
  // Makes the coroutine the running code, until it suspends or ends.
  Coroutine(std::coroutine_handle<> handle, size_t frame_bytes, bool borrows,
            std::source_location site) noexcept;
  ~Coroutine() override;

  // These return whether the coroutine stays suspended. If so, its frame may be
  // gone already.

  // Leaves the outcome of `chain` in `outcome`. With `ends_on_failure`, a
  // failure ends the coroutine instead.
  bool Await(Chain chain, Outcome& outcome, bool ends_on_failure,
             std::source_location site) noexcept;
  bool SwitchTo(Executor&& executor, Outcome& outcome,
                std::source_location site) noexcept;

  // For a generator, which suspends with no future to wait for. Unpause()
  // follows once: it resumes the coroutine or, with an error, ends it. That
  // happens at once if the calling thread will do, and else on its executor.
  void Pause(Outcome& unused, std::source_location site) noexcept;
  void Unpause(Outcome outcome) noexcept;

  // An error that the coroutine has given up already is reported.
  void SetResult(Outcome result) noexcept {
    if (std::exchange(has_result_, true)) [[unlikely]] {
      result_.Report();
    }
    result_ = result;
  }

  void AddCleanup(Cleanup* cleanup) {
    cleanup->next = std::exchange(cleanups_, cleanup);
  }

  // See frame_takeover.h. `dismantle` destroys the promise and the parameters.
  void OwnFrame(void (*dismantle)(void* frame)) { dismantle_ = dismantle; }

  // At its final suspension.
  void Return() noexcept;

 private:
  // What it does when it is next on its executor.
  enum class Step : uint8_t { kResume, kUnwind, kDestroy, kCleanUp };

  // How many waits a cancelled coroutine may go on from.
  static constexpr uint8_t kMaxIgnoredWaits = 32;

  Kind kind() const override { return Kind::kCoroutine; }
  bool Holds(const void* object) const override;
  Waiting waiting() const override;
  void Ascend(Ancestor visit) override;

  Continuation* Run(Flow& flow) noexcept override;
  Continuation* Waiter(Nanos& deadline) noexcept override;
  void Run() noexcept override;
  void Abandon(absl::Status why) noexcept override;
  void Look() noexcept override;
  void Done() noexcept override { Schedule(); }
  void Drained(bool idle, bool empty) noexcept override;

  void Enter();
  void Exit();
  // Exit(), to wait for `chain`, which may be empty.
  void Suspend(Chain chain);
  // Where it waits, or else where it began.
  std::source_location site() const;
  void ChooseExecutor();
  void Schedule();
  void Proceed(bool whole_task);
  void EndTurn();

  // Await(), for a chain that needs no wait.
  bool TakeReady(Chain chain) noexcept;
  // Takes what a wait gave. True if it may have left work behind.
  bool Receive(Flow& flow, bool waited);
  void Deliver(Outcome outcome, bool ignores_cancellation);
  void StopSpinning();
  // Called while it runs. False if it has stopped running, to wait.
  bool BorrowersHaveEnded();
  template <typename Fn>
  void ForEachBorrower(Fn visit);
  void ReportBorrowers();

  // The last steps. Each is called while it runs, and leads to the next.
  void Unwind();
  void Destroy();
  void CleanUp();

  Step step_ = Step::kResume;
  bool ends_on_failure_ = false;
  bool joins_ = false;  // The last wait was for a join.
  bool has_result_ = false;
  bool has_executor_ = false;  // Else DefaultExecutor(), once it is needed.
  bool warned_ = false;        // It has ended a turn since it was cancelled.
  uint8_t ignored_waits_ = 0;
  Recording recording_;
  const size_t frame_bytes_;
  const std::coroutine_handle<> handle_;
  void (*dismantle_)(void* frame) = nullptr;
  Executor executor_ = Inline();
  Outcome* awaited_ = nullptr;
  Hint<const Source*> awaited_source_;
  Hint<std::source_location> wait_site_;
  Outcome result_;
  Cleanup* cleanups_ = nullptr;

  Source* const self_ = this;
  Frame frame_;
  const Context* interrupted_ = nullptr;  // What ran here before it.

  Member member_;  // Of its request.
  Member loan_;    // Of the coroutine that started it.
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_COROUTINE_H_
