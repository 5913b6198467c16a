#include "erelong/futures/internal/request/roster.h"

#include <map>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "erelong/base/block_pool.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/request/request.h"

namespace erelong::internal {
namespace {

Request& HeirOf(const Member& member) {
  return *static_cast<Request*>(member.source);
}

}  // namespace

struct Member::Claim : Pooled {
  Vigil* vigil;
  Claim* next;
};

void Member::LeaveAtEnd() noexcept { Leave(); }

void Roster::CancelLatecomer(Source* work) const noexcept {
  if (work != nullptr) work->Cancel(stop_reason());
}

bool Roster::HasOnlyCursors() const {
  bool only = true;
  members_.ForEachWhile([&](const Member& member) {
    return only = member.kind() == Member::kCursor;
  });
  return only;
}

void Roster::UnlockAndTellVigils(Member& member) noexcept {
  const bool idle = workers_ == 0 && member.works();
  const bool empty = workers_ == 0 && IsVacant();
  Member::Claim* claims = std::exchange(member.claims_, nullptr);
  lock_.unlock();
  while (claims != nullptr) {
    const std::unique_ptr<Member::Claim> claim(
        std::exchange(claims, claims->next));
    if (!claim->vigil->Arrive()) continue;
    RunInline(NewTask([vigil = claim->vigil] {
      if (vigil->Begin()) vigil->Done();
    }));
  }
  if (idle || empty) Drained(idle, empty);
}

bool Roster::Close() {
  const std::lock_guard lock(lock_);
  if (std::exchange(closed_, true)) return false;
  --workers_;
  return IsVacant();
}

void Roster::StopOwn(const absl::Status& reason) {
  if (stopped()) return;
  stop_reason_ = reason;
  stopped_.store(true, std::memory_order_release);
}

void Roster::Stop(Cancellation& cancellation, Heirs heirs) {
  const std::lock_guard lock(lock_);
  StopOwn(cancellation.reason());
  members_.ForEach([&](Member& member) {
    if (!member.is_heir()) {
      if (member.source != nullptr) cancellation.Add(*member.source);
    } else if ((heirs == Heirs::kAll || member.nested()) &&
               !member.shielded()) {
      HeirOf(member).Stop(cancellation, Heirs::kNested);
      HeirOf(member).CancelOnceStarted(cancellation);
    }
  });
}

void Roster::ForEach(bool even_shielded, Visit visit, Heirs heirs) {
  const std::lock_guard lock(lock_);
  members_.ForEach([&](Member& member) {
    if (!member.is_heir()) {
      visit(member);
    } else if ((heirs == Heirs::kAll || member.nested()) &&
               (even_shielded || !member.shielded())) {
      HeirOf(member).ForEach(even_shielded, visit, Heirs::kNested);
    }
  });
}

void Roster::Scan(Visit visit, absl::FunctionRef<void()> pause) {
  Member cursor;
  cursor.kind_.store(Member::kCursor, std::memory_order_relaxed);
  bool more = false;
  do {
    {
      const std::lock_guard lock(lock_);
      Member* next =
          cursor.linked() ? members_.Before(cursor) : members_.Last();
      if (cursor.linked()) cursor.Unlink();
      for (size_t i = 0; i < kScanBatch && next != nullptr; ++i) {
        if (next->kind() != Member::kCursor) visit(*next);
        next = members_.Before(*next);
      }
      if (next != nullptr) IntrusiveList<Member>::InsertAfter(*next, cursor);
      more = next != nullptr;
    }
    pause();
  } while (more);
}

bool Vigil::Begin() noexcept {
  do {
    found_ = false;
    // The look itself counts as one. Relaxed: the rosters' locks publish it.
    awaited_.store(1, std::memory_order_relaxed);
    Look();
    if (!found_) return true;
  } while (Arrive());
  return false;
}

void Vigil::WaitFor(Member& member) {
  found_ = true;
  awaited_.fetch_add(1, std::memory_order_relaxed);
  member.claims_ = new Member::Claim{{}, this, member.claims_};
}

bool Vigil::Arrive() noexcept {
  // Acq_rel: all the work comes before what follows the vigil.
  return awaited_.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

std::string DescribeSites(std::vector<std::source_location> sites) {
  std::map<std::pair<std::string_view, uint32_t>, int64_t> counts;
  for (const std::source_location site : sites) {
    ++counts[{site.file_name(), site.line()}];
  }
  std::string text;
  for (const auto& [place, count] : counts) {
    absl::StrAppend(&text, "\n  ",
                    place.second == 0
                        ? "a stage of erelong's own"
                        : absl::StrCat(place.first, ":", place.second),
                    count > 1 ? absl::StrCat(" (", count, " times)") : "");
  }
  return text;
}

}  // namespace erelong::internal
