// The race between some work, a timer and a canceller, for any source.
//
// Whoever takes the entry out of the timer *holds* it. Work that does so has
// won, at no further cost. Otherwise the race is settled in `race_`: the timer
// takes an entry some time before its turn comes, and what was due earlier may
// still complete the work. One who wins against a holder leaves it a reference.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_TIMED_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_TIMED_H_

#include <atomic>
#include <cstdint>
#include <source_location>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/futures/internal/chain/chain.h"
#include "erelong/futures/internal/chain/outcome.h"
#include "erelong/futures/internal/chain/source.h"
#include "erelong/timers/deadline.h"
#include "erelong/timers/internal/timer_entry.h"

namespace erelong::internal {

// Stands for an empty std::optional<Outcome>, in no room.
struct NoFallback {
  explicit operator bool() const { return false; }
  Outcome operator*() const { return {}; }
};

// A base of its own, so that these fit in the padding at the end of a Source.
template <typename Base>
class Contested : public Base {
 protected:
  Atomic<uint8_t> race_{0};
  uint8_t rank_ = 0;
  bool patient_ = false;
  // It may have to tell a coroutine's borrowers that they are detached.
  bool keeps_work_ = false;
};

// `Self` derives from this, and has
//
//   bool TakeEntry();                   // As TimerCore::Cancel().
//   void Decided();                     // The race is over. May run user code.
//   bool has_work();
//   void StopWork(Cancellation&);       // For the winner.
//   void StopWorkToo(Cancellation&);    // For a canceller that has lost.
//   Outcome TakeWork(Flow&, uint32_t);  // The work has won.
//   void DropWork(Flow&);               // The work arrives late.
//   fallback();                         // As a std::optional<Outcome>.
//
// The definitions are in timed_impl.h.
template <typename Self, typename Base>
class Timed : public Contested<Base>, public TimerEntry {
 protected:
  // One of these is called before the work is attached.
  void Arm(TimerCore& timer, Span span);
  void NeverExpire() { this->race_.store(kUnarmed, std::memory_order_relaxed); }

  // If this fails, the caller runs the tasks.
  TaskList Schedule(TimerCore& timer, Nanos deadline);

  // For work that answers cancellation at once. See AsBorrower().
  void WaitIfPatient(Chain work) {
    this->patient_ = !work.ends_in_stage() &&
                     work.source()->kind() == Source::Kind::kPatient;
  }

  Continuation* Run(Flow& flow) noexcept override;
  Continuation* Commit(bool& refused) noexcept override;
  void Interrupt(Cancellation& cancellation) noexcept override;

 private:
  friend Self;

  // Of entries that are due together, a lower rank goes first.
  Timed(Span span, uint8_t rank, std::source_location site)
      : limit_(static_cast<float>(span.end - span.start)), site_(site) {
    this->rank_ = rank;
  }

  enum State : uint8_t {
    kArmed,
    kFired,    // The timer holds the entry.
    kUnarmed,  // Nobody ever will.
    kWorkWon,
    kTimeWon,
    kCancelWon,
  };

  Self& self() { return static_cast<Self&>(*this); }

  void OnTaken() noexcept override;
  TaskList Expire(absl::Status status) noexcept override;
  bool YieldToTies() override {
    if (this->rank_ == 0) return false;
    --this->rank_;
    return true;
  }
  std::source_location site() const override { return site_; }

  // Each returns who has won.
  State ContestAsHolder(State claim);
  State Contest(State claim);
  State ContestAsWork();

  void ArmSlowly(TimerCore& timer, Span span);
  Continuation* Lose(Flow& flow, State winner);
  void Fire(absl::Status status);
  void GiveUp(Cancellation& cancellation, bool substitute);
  Continuation* TakeAnswer(Flow& flow, State winner);

  // In nanoseconds, for the message. It fits in the padding of the entry.
  const float limit_;
  const std::source_location site_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_TIMED_H_
