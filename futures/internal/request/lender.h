// A coroutine's roster: the functions and coroutines that it has started, and
// that those have started, until each ends. Some of them borrow its locals.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_LENDER_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_LENDER_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <source_location>

#include "absl/functional/function_ref.h"
#include "erelong/base/platform.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/source.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {

class Lender : public Roster {
 public:
  void Lend(Member& loan, Source& source, Member::Kind kind, bool borrows,
            std::source_location site) {
    loan.source = &source;
    loan.site = site;
    loan.borrows = borrows;
    loan.spared = CurrentFrame()->spared;
    const std::lock_guard lock(lock_);
    AddLocked(loan, kind, /*first=*/borrows);
    // Relaxed: the first loan is made by the coroutine itself.
    lent_.store(true, std::memory_order_relaxed);
    if (borrows) borrowers_.fetch_add(1, std::memory_order_relaxed);
  }

  static bool IsDetached(const Member& loan) {
    return (loan.source->notes() & Source::kDetached) != 0;
  }
  static bool IsSpared(const Member& loan) {
    return loan.spared || IsDetached(loan);
  }

  // How many borrowers there have been. Relaxed: for a caller's own loans.
  uint32_t borrowers() const {
    return borrowers_.load(std::memory_order_relaxed);
  }

  // Work was given up on, in a way that no later wait will tell of. Relaxed:
  // whoever says so is awaited, or is the coroutine.
  void NoteDrop() { dropped_.store(true, std::memory_order_relaxed); }

  // Whether `object` may be a local of the coroutine, or one that it borrows.
  virtual bool Holds(const void* object) const = 0;

  // Calls `visit` with the Frame of this coroutine, of the one that started it,
  // and so on, up to one that is detached or has ended. It may read only their
  // constant members. For the coroutine's own work.
  using Ancestor =
      absl::FunctionRef<void(const Frame&, Progress, std::source_location)>;
  virtual void Ascend(Ancestor visit) = 0;

 protected:
  ~Lender() = default;

  bool has_lent() const { return lent_.load(std::memory_order_relaxed); }
  bool dropped() const { return dropped_.load(std::memory_order_relaxed); }
  void ForgetDrops() { dropped_.store(false, std::memory_order_relaxed); }

 private:
  Atomic<bool> lent_{false};
  Atomic<bool> dropped_{false};
  Atomic<uint32_t> borrowers_{0};
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_LENDER_H_
