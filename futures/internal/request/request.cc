#include "erelong/futures/internal/request/request.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong::internal {

Source::Kind Request::kind() const {
  if (shielded()) return Kind::kShield;
  return relation_ == Relation::kChild ? Kind::kOther : Kind::kIndependent;
}

void Request::NoteDetached(int depth) {
  AddNotes(kDetached);
  SourceRef work;
  if (depth > 0) {
    const std::lock_guard lock(lock_);
    if (call_.linked() && call_.source) work = NewRef(*call_.source);
  }
  if (work != nullptr) work->NoteDetached(depth - 1);
}

inline const Binding* Request::FindOwn(const void* key) const {
  for (const Binding& binding : std::span(bindings_, binding_count_)) {
    if (binding.key == key) return &binding;
  }
  return nullptr;
}

[[gnu::always_inline]] inline const Binding* Request::FindBinding(
    const void* key) const {
  const Request* at = this;
  for (;; at = &AncestorAt(at->only_tie_)) {
    if (const Binding* found = at->FindOwn(key)) return found;
    if (at->nesting_ == 0) break;
  }
  if (at->tie_count_ == 0) return nullptr;
  for (const Member& tie : at->ties()) {
    if (const Binding* found = AncestorAt(tie).FindOwn(key)) return found;
  }
  return nullptr;
}

const void* Request::Find(const void* key) const {
  const Binding* binding = FindBinding(key);
  return binding != nullptr ? binding->value : nullptr;
}

template <typename Fn>
void Request::ForEachInLineage(Fn visit) {
  bool behind_shield = false;
  Request* at = this;
  for (;; at = &AncestorAt(at->only_tie_)) {
    visit(*at, behind_shield);
    if (at->nesting_ == 0) break;
    behind_shield = behind_shield || at->only_tie_.shielded();
  }
  for (const Member& tie : at->ties()) {
    visit(AncestorAt(tie), behind_shield || tie.shielded());
  }
}

std::vector<const Request*> Request::Lineage() {
  std::vector<const Request*> lineage;
  ForEachInLineage(
      [&](const Request& request, bool) { lineage.push_back(&request); });
  return lineage;
}

bool Request::NeedsNothingOf(const Request& ancestor) const {
  return ancestor.retired_.load(std::memory_order_relaxed) ||
         std::ranges::all_of(
             std::span(ancestor.bindings_, ancestor.binding_count_),
             [&](const Binding& binding) {
               return binding.key != &ancestor &&
                      FindBinding(binding.key) != nullptr;
             });
}

[[gnu::always_inline]] inline void Request::Tie(Request& ancestor, Member& tie,
                                                bool shielded, bool nested) {
  ++tie_count_;
  tie.source = this;
  if (nested) nesting_ = ancestor.nesting_ + 1;
  using enum Member::Kind;
  ancestor.Add(tie, nested ? (shielded ? kShieldedNested : kNested)
                           : (shielded ? kShieldedHeir : kHeir));
  if (!shielded && ancestor.stopped()) [[unlikely]] {
    InheritStop(ancestor);
  }
}

[[gnu::noinline]] void Request::InheritStop(const Request& ancestor) {
  const std::lock_guard lock(lock_);
  StopOwn(ancestor.stop_reason());
  inherits_stop_ = true;
}

[[gnu::always_inline]] inline bool Request::CanNestIn(
    const Request& host) const {
  for (const Binding& binding : std::span(bindings_, binding_count_)) {
    if (host.FindBinding(binding.key) != nullptr) return false;
  }
  return host.nesting_ < kMaxNesting && host.binding_count_ != 0;
}

void Request::InheritFrom(Request& parent) {
  inherited_ = parent.inherited_;
  if (shielded()) {
    inherited_.deadline = kNever;
    inherited_.alarm = nullptr;
  }
  if (!CanNestIn(parent)) return TieToWhatIsVisible(parent);
  Tie(parent, only_tie_, shielded(), /*nested=*/true);
}

[[gnu::noinline]] void Request::TieToWhatIsVisible(Request& parent) {
  // An earlier deadline or a shield mostly hides its parent and no more.
  if (parent.nesting_ != 0 && NeedsNothingOf(parent)) {
    Request& host = AncestorAt(parent.only_tie_);
    if (CanNestIn(host)) {
      return Tie(host, only_tie_, shielded() || parent.only_tie_.shielded(),
                 /*nested=*/true);
    }
  }
  size_t count = 0;
  parent.ForEachInLineage([&](Request&, bool) { ++count; });
  if (count > 1) more_ties_ = new Member[count];
  bool enclosed = false;
  parent.ForEachInLineage([&](Request& ancestor, bool behind_shield) {
    if (ancestor.encloses_heirs_ && std::exchange(enclosed, true)) return;
    if (NeedsNothingOf(ancestor)) return;
    Tie(ancestor, ties().data()[tie_count_], shielded() || behind_shield,
        /*nested=*/false);
  });
}

absl::Status Request::Enter(Roster& scope, Member& member) {
  member.source = this;
  if (!scope.Admit(member)) [[unlikely]] {
    return At(call_site(),
              absl::UnavailableError("the scope is closed: Join() was called"));
  }
  if (scope.stopped()) return scope.stop_reason();
  return stopped() ? stop_reason() : absl::OkStatus();
}

[[gnu::noinline]] void Request::StopNewWorkAndUnlock() noexcept {
  Cancellation cancellation(stop_reason(), /*abandons=*/false);
  cancellation.Add(*call_.source);
  if (inherits_stop_) cancellation.Add(*this);
  lock_.unlock();
  cancellation.Deliver();
}

void Request::CancelOnceStarted(Cancellation& cancellation) {
  const std::lock_guard lock(lock_);
  inherits_stop_ = true;
  if (started_) cancellation.Add(*this);
}

[[gnu::noinline]] Chain Request::EndAtOnce(Chain work) {
  if (shielded()) ReportIfUntaken(work.Peek());
  EndCall();
  Release();
  return work;
}

Chain Request::Start(Chain work) {
  if (work.immediate()) return EndAtOnce(work);
  lock_.lock();
  work_ = call_.source = work.source();
  started_ = true;
  stopped() ? StopNewWorkAndUnlock() : lock_.unlock();
  work.Attach(this);
  return Chain::Of(this);
}

// These leave before they publish, and stay listed while cancelled work runs.
inline bool Request::StandsInForCall(const Member& member, const Source& work) {
  if (member.source != &work) return false;
  if (!member.nested()) return work.kind() == Kind::kCoroutine;
  return !member.shielded() &&
         !static_cast<const Request&>(work).encloses_heirs_;
}

Chain Request::StartUnlinked(Chain work) {
  if (work.immediate() || work.ends_in_stage()) return Request::Start(work);
  lock_.lock();
  if (!StandsInForCall(members_.back(), *work.source())) {
    lock_.unlock();
    return Request::Start(work);
  }
  // Nobody waits for a call that has no source, and other work is left.
  Dismiss(call_);
  // The chain's reference serves as one of the two.
  outlives_chain_ = true;
  AddRef();
  lock_.unlock();
  return work;
}

void Request::StopWork(Cancellation& cancellation) {
  const std::lock_guard lock(lock_);
  // A timeout now completes before its work does.
  OutliveLocked();
  if (call_.linked() && work_ != nullptr) cancellation.Add(*work_);
}

void Request::Interrupt(Cancellation& cancellation) noexcept {
  if (!shielded()) StopWork(cancellation);
}

void Request::ForgetWork() {
  const std::lock_guard lock(lock_);
  OutliveLocked();
  work_ = call_.source = nullptr;
}

[[gnu::always_inline]] inline void Request::LeaveTies() noexcept {
  only_tie_.Leave();
  if (more_ties_ != nullptr) [[unlikely]] {
    LeaveEachTie();
  }
}

void Request::EndCall() noexcept {
  DestroyFunction();
  lock_.lock();
  if (outlives_chain_ || !IsAlone(call_)) return UnlockAndLeaveWorkBehind();
  Dismiss(call_);
  lock_.unlock();
  DestroyValues();
  LeaveTies();
}

[[gnu::noinline]] void Request::UnlockAndLeaveWorkBehind() noexcept {
  OutliveLocked();
  lock_.unlock();
  call_.Leave();
}

Continuation* Request::Run(Flow& flow) noexcept {
  const Outcome outcome = TakeWork(flow);
  if (shielded()) ReportIfUntaken(outcome);
  return Publish(outcome);
}

Continuation* Request::Waiter(Nanos& /*deadline*/) noexcept {
  return shielded() ? nullptr : next();
}

Continuation* Request::Commit(bool& /*refused*/) noexcept { return next(); }

Continuation* Request::StepAside(Flow& flow, KeptFunctions& kept) noexcept {
  Continuation* const after = next();
  const bool independent = relation_ == Relation::kIndependent;
  if (after == nullptr || (kept.independent && !independent)) return nullptr;
  kept.independent = independent;
  // The call stays on the roster, so that the request outlasts its function.
  ForgetWork();
  LeaveChain(flow, this);
  kept.Add(function_id(), this,
           [](void* request) { static_cast<Request*>(request)->EndCall(); });
  kept.shielded = kept.shielded || shielded();
  return after;
}

[[gnu::noinline]] void Request::LeaveEachTie() noexcept {
  for (Member& tie : ties()) tie.Leave();
  delete[] std::exchange(more_ties_, nullptr);
  tie_count_ = 0;
}

void Request::Drained(bool idle, bool empty) noexcept {
  // Before the ties go, so that an outer scope waits for these destructors.
  if (empty) DestroyValues();
  if (idle) LeaveTies();
  Release(idle && empty ? 2 : 1);
}

Nanos CurrentDeadlineNanos() { return Request::CurrentDeadline(); }

std::source_location RunningSite() {
  const Request* request = CurrentRequest();
  for (const Frame* frame = CurrentFrame(); frame != nullptr;
       frame = frame->caller) {
    if (IsKnown(frame->site)) return frame->site;
  }
  return request != nullptr ? request->call_site() : std::source_location();
}

absl::Status CheckDeadline(std::source_location site) {
  const Nanos deadline = CurrentDeadlineNanos();
  if (deadline == kNever || CurrentTimer().Now() < deadline) {
    return absl::OkStatus();
  }
  return At(IsKnown(site) ? site : RunningSite(),
            absl::DeadlineExceededError(
                "the deadline passed before the work could start"));
}

absl::Status CurrentCancelReason() {
  for (const Frame* frame = CurrentFrame(); frame != nullptr;
       frame = frame->shielded ? nullptr : frame->caller) {
    const Source* source = frame->source ? *frame->source : nullptr;
    if (source != nullptr && source->cancelled()) return source->reason();
    const Request* request = frame->request;
    if (request != nullptr && request->stopped()) return request->stop_reason();
    if (frame->timed && CurrentTimer().Now() >= request->deadline()) {
      return absl::DeadlineExceededError("the deadline has passed");
    }
  }
  return absl::OkStatus();
}

}  // namespace erelong::internal
