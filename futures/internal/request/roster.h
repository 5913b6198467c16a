// A roster lists unfinished work, so that it can be counted, cancelled and
// waited for. A request has one, as do a coroutine and each shard of a scope.
//
// Invariants:
//
//  1. A member's source is alive while the member is listed.
//  2. A roster is alive while it has a member.
//  3. Locks nest from a scope to a request to its heirs, never the other way.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_ROSTER_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_ROSTER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "erelong/base/intrusive_list.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/internal/chain/source.h"

namespace erelong::internal {

class Roster;
class Vigil;

// What a member is, for a dump or a trace.
enum class Role : uint8_t {
  kOther,
  // Each of these begins a chain, or what is left of one.
  kPromise,
  kSleep,
  kShared,  // A consumer of a SharedFuture.
  kSavedContext,
  kCoroutine,
  kCall,   // A request's function, and then the future of that.
  kRelay,  // A stage that waits for the future that its function returned.
  // Each of these follows, and the last two end a chain.
  kStage,
  kLastStage,
  kDetach,
};

// How far a stage, a call or a coroutine has come.
enum class Progress : uint8_t {
  kWaiting,
  kQueued,
  kRunning,
  kWaitingForCancelledWork
};

// One piece of work's place on one roster.
class Member : public ListNode {
 public:
  enum Kind : uint8_t {
    kProducer,   // It runs none of the user's functions.
    kUnstarted,  // A stage, which cancellation would skip.
    kCode,       // A function or coroutine that is running, or is sure to.
    kCursor,     // No work, but the place that a Scan() has reached.
    // The rest are requests that inherit from the roster's owner. Only those
    // that are nested count as work.
    kNested,
    kShieldedNested,
    kHeir,
    kShieldedHeir,
  };

  Member() = default;
  ~Member() {
    if (roster_ != nullptr) LeaveAtEnd();
  }

  // Notes what the running code is making, before that is listed.
  void Describe(Role role) {
    const Frame* frame = CurrentFrame();
    const void* maker = nullptr;
    if (frame != nullptr) {
      maker = frame->lender != nullptr ? static_cast<const void*>(frame->lender)
                                       : frame->request;
    }
    origin_ = MakerId(maker) | std::to_underlying(role);
  }

  Role role() const { return static_cast<Role>(origin_ & kRoleBits); }
  // The MakerId() of the Lender, or else the Request, that it was made under.
  uint32_t maker() const { return origin_ & ~kRoleBits; }

  // Enough of an address to tell the makers in one request apart.
  static uint32_t MakerId(const void* maker) {
    return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(maker) >> 2) &
           ~kRoleBits;
  }

  // Joins `roster`. If that has stopped, cancels `work`, which may be null.
  inline void Enlist(Roster& roster, Source* work, Kind kind = kProducer,
                     std::source_location where = {});

  // Leaves the roster, if it is on one. False if that may have run user code.
  inline bool Leave() noexcept;

  // Turns kUnstarted into kCode. Both sides write, so either this comes first
  // and may_run() sees it, or the stage sees what that caller saw.
  void Start() {
    if (kind() == kUnstarted) kind_.exchange(kCode, std::memory_order_acq_rel);
  }

  // For one who has seen the source cancelled.
  bool may_run() {
    return kind_.fetch_or(0, std::memory_order_acq_rel) == kCode;
  }

  Roster* roster() const { return roster_; }
  bool is_heir() const { return kind() >= kNested; }
  bool unstarted() const { return kind() == kUnstarted; }
  bool shielded() const {
    return kind() == kShieldedHeir || kind() == kShieldedNested;
  }

  bool nested() const { return works() && is_heir(); }
  bool cancelled() const { return source != nullptr && source->cancelled(); }

  // These change only off the roster, or under its lock.
  Source* source = nullptr;
  std::source_location site;
  bool borrows = false;
  bool spared = false;  // See Frame::spared.

  Hint<Progress> progress;

 private:
  friend class Roster;
  friend class Vigil;
  struct Claim;

  static constexpr uint32_t kRoleBits = 15;

  // Relaxed: whether it is an heir never changes, and only one thread starts.
  Kind kind() const {
    return static_cast<Kind>(kind_.load(std::memory_order_relaxed));
  }
  bool works() const { return kind() < kHeir; }
  void LeaveAtEnd() noexcept;

  Atomic<uint8_t> kind_{kProducer};

  uint32_t origin_ = 0;  // Its maker, above its role.
  Roster* roster_ = nullptr;
  Claim* claims_ = nullptr;  // The vigils that wait for it.
};

// A member whose role is kRelay. Its source is that of the inner chain.
struct RelayMember : Member {
  Source* outer = nullptr;
};

class Roster {
 public:
  using Visit = absl::FunctionRef<void(Member&)>;

  Roster() = default;
  Roster(const Roster&) = delete;
  Roster& operator=(const Roster&) = delete;

  // Acquire pairs with the release in StopOwn(), and so sees the reason.
  bool stopped() const { return stopped_.load(std::memory_order_acquire); }
  // Needs stopped().
  const absl::Status& stop_reason() const { return stop_reason_; }

  void Add(Member& member, Member::Kind kind) {
    const std::lock_guard lock(lock_);
    AddLocked(member, kind);
  }

  // Lists `heir`, unless the roster is closed.
  bool Admit(Member& heir) {
    lock_.LockAndRoamIfBusy();
    const std::lock_guard lock(lock_, std::adopt_lock);
    if (closed_) return false;
    AddLocked(heir, Member::kHeir);
    return true;
  }

  // Gives `member`, which was listed here with none and may have left, its
  // source. If the roster has stopped, cancels that.
  void Reach(Member& member, Source& source) {
    {
      const std::lock_guard lock(lock_);
      if (!member.linked()) return;
      member.source = &source;
    }
    if (stopped()) CancelLatecomer(&source);
  }

  // From now on, Drained() is called as members leave. True if there is none,
  // and this is the first call.
  bool Close();

  // A scope's run lists all its heirs but those that are nested in another, so
  // a walk goes on from an heir only to those.
  enum class Heirs : bool { kNested, kAll };

  // Cancels all the work here and, unless it is shielded, that of the heirs.
  void Stop(Cancellation& cancellation, Heirs heirs = Heirs::kAll);

  // Calls `visit`, under locks, with the work here and that of the heirs.
  void ForEach(bool even_shielded, Visit visit, Heirs heirs = Heirs::kAll);

  // Calls `visit` with the members and heirs that are here now, the newest
  // first, unless they leave. It holds the lock for kScanBatch of them at most,
  // and then calls `pause` without it. The caller keeps the roster alive.
  static constexpr size_t kScanBatch = 32;
  void Scan(Visit visit, absl::FunctionRef<void()> pause);

 protected:
  ~Roster() = default;

  // Once the roster is closed: the last member that counts as work has left,
  // or the last of all, or both.
  virtual void Drained(bool idle, bool empty) noexcept = 0;

  // With `first`, it goes ahead of the other members.
  void AddLocked(Member& member, Member::Kind kind, bool first = false) {
    member.kind_.store(kind, std::memory_order_relaxed);

    member.roster_ = this;
    workers_ += kind < Member::kHeir ? 1 : 0;
    first ? members_.PushFront(member) : members_.PushBack(member);
  }

  // For a new roster: closes it, with `member` as its only work.
  void CloseAround(Member& member) {
    closed_ = true;
    workers_ = 0;
    AddLocked(member, Member::kProducer);
  }

  // Under the lock: whether `member` is all there is, and no vigil waits for
  // it.
  bool IsAlone(const Member& member) const {
    return &members_.front() == &members_.back() && member.claims_ == nullptr;
  }

  // Under the lock. The caller sees to vigils, and to Drained().
  void Dismiss(Member& member) {
    member.Unlink();
    member.roster_ = nullptr;
    workers_ -= member.works() ? 1 : 0;
  }

  // For a roster that no other thread can reach, or under the lock.
  void StopOwn(const absl::Status& reason);

  SpinLock lock_;  // Guards what follows.
  bool closed_ = false;
  Atomic<bool> stopped_{false};
  uint32_t workers_ = 1;  // One more than there are, until it is closed.
  IntrusiveList<Member> members_;  // Those that borrow come first.

 private:
  friend class Member;

  [[gnu::always_inline]] bool Remove(Member& member) noexcept {
    lock_.lock();
    Dismiss(member);
    if (member.claims_ != nullptr) [[unlikely]] {
      UnlockAndTellVigils(member);
      return false;
    }
    if (workers_ != 0) {
      lock_.unlock();
      return true;
    }
    const bool idle = member.works();
    const bool empty = IsVacant();
    lock_.unlock();
    if (idle || empty) Drained(idle, empty);
    return !idle && !empty;
  }
  // Whether it lists only cursors, if anything. Needs the lock.
  bool IsVacant() const { return members_.empty() || HasOnlyCursors(); }
  bool HasOnlyCursors() const;
  void UnlockAndTellVigils(Member& member) noexcept;
  void CancelLatecomer(Source* work) const noexcept;

  absl::Status stop_reason_;
};

[[gnu::always_inline]] inline void Member::Enlist(Roster& roster, Source* work,
                                                  Kind kind,
                                                  std::source_location where) {
  source = work;
  site = where;
  roster.Add(*this, kind);
  // The lock orders this with Stop(): one of the two cancels the source.
  if (roster.stopped()) [[unlikely]] {
    roster.CancelLatecomer(work);
  }
}

[[gnu::always_inline]] inline bool Member::Leave() noexcept {
  return roster_ == nullptr || roster_->Remove(*this);
}

// Waits until no member of some kind is left on a roster. What ends may have
// started more, so it looks again each time that all it found have left.
class Vigil {
 public:
  // True if there is nothing to wait for. Otherwise Done() is called later, on
  // the thread that ends the last of the work, perhaps before this returns.
  [[nodiscard]] bool Begin() noexcept;

 protected:
  ~Vigil() = default;

  // Calls WaitFor() with each member to wait for, under its roster's lock.
  virtual void Look() noexcept = 0;
  virtual void Done() noexcept = 0;

  void WaitFor(Member& member);

 private:
  friend class Roster;

  bool Arrive() noexcept;

  Atomic<size_t> awaited_{0};
  bool found_ = false;
};

// "file:line", a line for each place, with a count where there are several.
std::string DescribeSites(std::vector<std::source_location> sites);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_ROSTER_H_
