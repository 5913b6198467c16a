#include "erelong/futures/internal/request/request.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong::internal {

// One reference is the chain's, and one is for each step of the end.
Request::Request(Options /*options*/) : Source(3) { closed_ = true; }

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

std::span<Member> Request::ties() const {
  return {more_ties_ ? more_ties_.get() : inline_ties_.data(), tie_count_};
}

const Binding* Request::FindOwn(const void* key) const {
  for (const Binding& binding : bindings_) {
    if (binding.key == key) return &binding;
  }
  return nullptr;
}

const Binding* Request::FindBinding(const void* key) const {
  if (const Binding* own = FindOwn(key)) return own;
  for (const Member& tie : ties()) {
    const auto* ancestor = static_cast<const Request*>(tie.roster());
    if (const Binding* found = ancestor->FindOwn(key)) return found;
  }
  return nullptr;
}

const void* Request::Find(const void* key) const {
  const Binding* binding = FindBinding(key);
  return binding != nullptr ? binding->value : nullptr;
}

void Request::TieIfUseful(Request& ancestor, bool shielded, Member* places) {
  if (ancestor.retired_.load(std::memory_order_relaxed) ||
      std::ranges::all_of(ancestor.bindings_, [&](const Binding& binding) {
        return binding.key != &ancestor && FindBinding(binding.key) != nullptr;
      })) {
    return;
  }
  Member& tie = places[tie_count_++];
  tie.source = this;
  ancestor.Add(tie, shielded ? Member::kShieldedHeir : Member::kHeir);
  if (!shielded && ancestor.stopped()) [[unlikely]] {
    const std::lock_guard lock(lock_);
    StopOwn(ancestor.stop_reason());
    inherits_stop_ = true;
  }
}

void Request::Inherit(Request* parent, Relation relation,
                      std::span<const Binding> bindings) {
  AddLocked(call_, Member::kProducer);
  relation_ = relation;
  bindings_ = bindings;
  adds_nothing_ =
      bindings.empty() && (relation == Relation::kChild || parent == nullptr);
  if (parent == nullptr || adds_nothing_) return;
  inherited_ = parent->inherited_;
  if (shielded()) {
    inherited_.deadline = kNever;
    inherited_.alarm = nullptr;
  }
  if (parent->tie_count_ >= kInlineTies) {
    more_ties_ = std::make_unique<Member[]>(parent->tie_count_ + 1);
  }
  Member* const places = ties().data();
  TieIfUseful(*parent, shielded(), places);
  bool enclosed = parent->encloses_heirs_;
  for (const Member& tie : parent->ties()) {
    Request& ancestor = *static_cast<Request*>(tie.roster());
    if (ancestor.encloses_heirs_ && std::exchange(enclosed, true)) continue;
    TieIfUseful(ancestor, shielded() || tie.shielded(), places);
  }
}

absl::Status Request::Enter(Roster& scope, Member& member) {
  member.source = this;
  if (!scope.Add(member, Member::kHeir, /*unless_closed=*/true)) {
    return absl::UnavailableError("the scope is closed: Join() was called");
  }
  if (scope.stopped()) return scope.stop_reason();
  return stopped() ? stop_reason() : absl::OkStatus();
}

void Request::Prepare(Frame& frame) {
  const Frame* caller = CurrentFrame();
  const bool inside = caller != nullptr && relation_ != Relation::kIndependent;
  frame.caller = caller;
  frame.shielded = relation_ != Relation::kChild;
  if (caller != nullptr) {
    frame.lender = caller->lender;
    frame.home = caller->home;
    frame.spared = caller->spared || shielded();
  }
  Install(!adds_nothing_ ? this : inside ? caller->request : nullptr, frame);
}

void Request::Adopt(Source* work) {
  std::unique_lock lock(lock_);
  call_.source = work;
  started_ = true;
  if (!stopped()) [[likely]] {
    return;
  }
  Cancellation cancellation(stop_reason(), /*abandons=*/false);
  cancellation.Add(*work);
  if (inherits_stop_) cancellation.Add(*this);
  lock.unlock();
  cancellation.Deliver();
}

void Request::CancelOnceStarted(Cancellation& cancellation) {
  const std::lock_guard lock(lock_);
  inherits_stop_ = true;
  if (started_) cancellation.Add(*this);
}

Chain Request::Start(Chain work) {
  if (work.immediate()) {
    if (shielded()) ReportIfUntaken(work.Peek());
    EndCall();
    Release();
    return work;
  }
  Adopt(work.source());
  work.Attach(this);
  return Chain::Of(this);
}

void Request::StopWork(Cancellation& cancellation) {
  const std::lock_guard lock(lock_);
  if (call_.linked() && call_.source) cancellation.Add(*call_.source);
}

void Request::Interrupt(Cancellation& cancellation) noexcept {
  if (!shielded()) StopWork(cancellation);
}

void Request::ForgetWork() {
  const std::lock_guard lock(lock_);
  call_.source = nullptr;
}

void Request::EndCall() {
  DestroyFunction();
  call_.Leave();
}

Outcome Request::TakeWork(Flow& flow, uint32_t notes) {
  flow.straight_from_promise = false;
  EndCall();
  return LeaveChain(flow, this, notes);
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

void Request::Drained(bool idle, bool empty) noexcept {
  // Before the ties go, so that an outer scope waits for these destructors.
  if (empty) DestroyValues();
  if (idle) {
    for (Member& tie : ties()) tie.Leave();
  }
  Release(idle && empty ? 2 : 1);
}

Nanos CurrentDeadlineNanos() {
  const Request* request = CurrentRequest();
  return request != nullptr ? request->deadline() : kNever;
}

absl::Status CheckDeadline() {
  const Nanos deadline = CurrentDeadlineNanos();
  if (deadline == kNever || CurrentTimer().Now() < deadline) {
    return absl::OkStatus();
  }
  return absl::DeadlineExceededError(
      "the deadline passed before the work could start");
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
