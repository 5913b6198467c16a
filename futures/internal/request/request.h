// A request is one call of a user's function, with all the work that it starts.
// The one node is the source of the call's future, the roster of that work, and
// the home of the values, deadline, timer and trace that the work sees.
//
// A request made under another is an *heir* of each earlier one that still
// gives it something, and holds no other, so rounds that start each other pile
// nothing up. Mostly it hides nothing of its parent's. Then it is *nested*: it
// counts as the parent's work, and holds the earlier ones through that one tie.
// Otherwise it has a tie to each. A node ends in two steps:
//
//   the last work leaves  ->  it lets go of what it inherited
//   the last heir leaves  ->  its values go, and it leaves its scope

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_REQUEST_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_REQUEST_H_

#include <cstdint>
#include <mutex>
#include <source_location>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/futures/internal/chain/chain.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/kept_functions.h"
#include "erelong/futures/internal/chain/source.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {

class DeadlineRequest;
class StageRecorder;

// One thing that a request adds. It hides what earlier ones have under `key`.
struct Binding {
  const void* key;
  const void* value;
};

struct NoOptions {};

// What a request takes from its parent, unless it sets its own. Each pointer is
// kept alive by the request that set it, which binds a key for that purpose.
struct Inherited {
  Nanos deadline = kNever;
  DeadlineRequest* alarm = nullptr;  // Whose timer entry serves the deadline.
  TimerCore* timer = nullptr;
  StageRecorder* recorder = nullptr;
};

// The keys under which a request binds what it sets in Inherited.
inline constexpr char kDeadlineKey = 0;
inline constexpr char kTimerKey = 0;
inline constexpr char kRecorderKey = 0;

class Request : public Source, public Roster {
 public:
  // How a request stands to the code that makes it.
  enum class Relation : uint8_t {
    kChild,
    kShielded,     // It is free of the caller's deadline and cancellation.
    kIndependent,  // It takes nothing from the caller.
  };

  Nanos deadline() const { return inherited_.deadline; }
  static Nanos CurrentDeadline() {
    const Request* request = CurrentRequest();
    return request != nullptr ? request->deadline() : kNever;
  }
  TimerCore* timer() const { return inherited_.timer; }
  StageRecorder* recorder() const { return inherited_.recorder; }

  std::source_location call_site() const { return call_.site; }
  uint32_t maker() const { return call_.maker(); }
  // This request and those that it inherits from, the nearest first. For the
  // request's own work.
  std::vector<const Request*> Lineage();

  // The innermost value under `key`, or null. For the request's own work.
  const void* Find(const void* key) const;

  // Makes `request`, which may be null, that of `frame`.
  static void Install(Request* request, Frame& frame) {
    frame.request = request;
    frame.timer = request != nullptr ? request->timer() : nullptr;
  }

  // For Roster::Stop(): cancels the call's future, once there is one.
  void CancelOnceStarted(Cancellation& cancellation);

  Kind kind() const override;
  void NoteDetached(int depth) override;

  // The steps of a call, in order. See call.h.

  using Options = NoOptions;
  // What this kind of request binds by itself, or null.
  virtual const void* OwnKey(Request* /*parent*/, Relation relation) {
    return relation == Relation::kShielded ? &kDeadlineKey : nullptr;
  }
  // Becomes an heir of `parent`, which may be null. `bindings` outlive this.
  // Returns the request that the function runs under.
  Request* Inherit(Request* parent, Relation relation,
                   std::span<const Binding> bindings) {
    CloseAround(call_);
    relation_ = relation;
    bindings_ = bindings.data();
    binding_count_ = static_cast<uint32_t>(bindings.size());

    // One that adds nothing leaves the function in its caller's.
    if (bindings.empty() &&
        (relation == Relation::kChild || parent == nullptr)) {
      return parent;
    }
    if (parent != nullptr) InheritFrom(*parent);
    return this;
  }
  Inherited& inherited() { return inherited_; }
  // Joins a scope, as `member`, or says why not.
  absl::Status Enter(Roster& scope, Member& member);
  // Before the function runs in `frame`.
  virtual void Prepare(Frame& /*frame*/) {}
  // Takes charge of the function's future, and returns the request's.
  virtual Chain Start(Chain work);
  // In place of Start(), for a request that only adds values, and whose
  // function needs no destruction. If the future is that of a coroutine or a
  // request inside it, which keeps it alive, it stays out of the chain.
  Chain StartUnlinked(Chain work);

 protected:
  explicit Request(Options /*options*/ = {}) {}

  // Each is called once, and runs user code.
  virtual void DestroyFunction() noexcept = 0;
  virtual void DestroyValues() noexcept = 0;
  virtual FunctionId function_id() const = 0;

  // Passes a cancellation on to the function's future, if that is pending.
  void StopWork(Cancellation& cancellation);
  // Takes the function's outcome out of its chain, and ends the call. Until
  // the caller publishes, this object stays alive.
  [[gnu::always_inline]] Outcome TakeWork(Flow& flow,
                                          uint32_t notes = kWorkLeftBehind) {
    flow.straight_from_promise = false;
    EndCall();
    return LeaveChain(flow, this, notes);
  }
  // Forgets the function's future, and leaves the call on the roster.
  void ForgetWork();
  // The caller has the chain's reference, or has called Outlive().
  void EndCall() noexcept;
  // Lets it outlive its chain: each step of its end then has a reference.
  void Outlive() {
    const std::lock_guard lock(lock_);
    OutliveLocked();
  }
  // Later requests have no more to inherit from this one.
  void Retire() { retired_.store(true, std::memory_order_relaxed); }

  Continuation* Run(Flow& flow) noexcept override;
  Continuation* Waiter(Nanos& deadline) noexcept override;
  Continuation* Commit(bool& refused) noexcept override;
  Continuation* StepAside(Flow& flow, KeptFunctions& kept) noexcept override;
  void Interrupt(Cancellation& cancellation) noexcept override;
  void Drained(bool idle, bool empty) noexcept override;

  // The call itself, as work. Its source is the function's future.
  Member call_;
  // That source too, for a timer that may fire before the call has started.
  Source* work_ = nullptr;
  // It keeps its ties until its heirs have ended, and passes cancellation on to
  // them. So they need no tie to another such request beyond it.
  bool encloses_heirs_ = false;

 private:
  // Bounds the walks through nested requests, some of which recurse.
  static constexpr uint8_t kMaxNesting = 8;

  static Request& AncestorAt(const Member& tie) {
    return *static_cast<Request*>(tie.roster());
  }

  bool shielded() const { return relation_ == Relation::kShielded; }
  std::span<Member> ties() const {
    return {more_ties_ != nullptr ? more_ties_ : &only_tie_, tie_count_};
  }
  const Binding* FindOwn(const void* key) const;
  const Binding* FindBinding(const void* key) const;
  // Calls `visit(request, shielded)` with this request and all that it holds,
  // the nearest first.
  template <typename Fn>
  void ForEachInLineage(Fn visit);
  bool NeedsNothingOf(const Request& ancestor) const;
  void InheritFrom(Request& parent);

  static bool StandsInForCall(const Member& member, const Source& work);
  bool CanNestIn(const Request& host) const;
  void TieToWhatIsVisible(Request& parent);
  void LeaveTies() noexcept;
  void LeaveEachTie() noexcept;
  void OutliveLocked() {
    if (call_.linked() && !std::exchange(outlives_chain_, true)) AddRef(2);
  }
  void UnlockAndLeaveWorkBehind() noexcept;
  void Tie(Request& ancestor, Member& tie, bool shielded, bool nested);
  void InheritStop(const Request& ancestor);
  void StopNewWorkAndUnlock() noexcept;
  Chain EndAtOnce(Chain work);

  Relation relation_ = Relation::kChild;
  // The lock guards these three.
  bool outlives_chain_ = false;
  bool started_ = false;
  bool inherits_stop_ = false;
  // Relaxed: only a hint that there is no point in inheriting.
  Atomic<bool> retired_{false};
  uint8_t nesting_ = 0;  // How many nested requests end with this one.
  uint32_t tie_count_ = 0;
  uint32_t binding_count_ = 0;
  const Binding* bindings_ = nullptr;

  Inherited inherited_;
  // Its places on its ancestors' rosters, the nearest first.
  mutable Member only_tie_;
  Member* more_ties_ = nullptr;  // Owned, until it lets go of them.
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_REQUEST_H_
