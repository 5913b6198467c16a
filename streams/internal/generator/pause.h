// How a generator waits at a co_yield. It costs no future: the pause is noted
// where its cancellation looks, and whoever takes that note ends the pause.

#ifndef ERELONG_STREAMS_INTERNAL_GENERATOR_PAUSE_H_
#define ERELONG_STREAMS_INTERNAL_GENERATOR_PAUSE_H_

#include <source_location>

#include "absl/status/status.h"
#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/chain/outcome.h"
#include "erelong/futures/internal/chain/source.h"
#include "erelong/futures/internal/request/coroutine.h"

namespace erelong::streams_internal {

class Pause final : private internal::QueuedStage {
 public:
  explicit Pause(internal::Coroutine& coroutine)
      : coroutine_(coroutine), kept_(internal::NewRef(coroutine)) {}

  // The generator's side, once it is suspended. Its frame and this object may
  // be gone when it returns.
  void Begin(std::source_location site) {
    coroutine_.Pause(unused_, site);
    Release();
  }

  // The consumer's side. False if the generator runs, or has been cancelled.
  // After true, either Release() or Resume() follows.
  bool Claim() { return coroutine_.Unwatch(this); }
  void Release() {
    if (!coroutine_.Watch(this)) End(coroutine_);
  }
  void Resume() { coroutine_.Unpause({}); }

  bool cancelled() const { return coroutine_.cancelled(); }
  bool WasCancelledWith(const absl::Status& reason) const {
    return cancelled() && coroutine_.reason() == reason;
  }

 private:
  static void End(internal::Coroutine& cancelled);

  void Withdraw(internal::Cancellation& cancellation) noexcept override;

  internal::Coroutine& coroutine_;
  const internal::SourceRef kept_;
  internal::Outcome unused_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_GENERATOR_PAUSE_H_
