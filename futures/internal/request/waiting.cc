#include "erelong/futures/internal/request/waiting.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "erelong/futures/internal/chain/source.h"
#include "erelong/futures/internal/request/request.h"

namespace erelong::internal {
namespace {

// It also ends a cycle, which copies from different moments could form.
constexpr size_t kMaxFrames = 100;

// The copy of a member.
struct Work {
  StackFrame frame;
  // The chain that it is part of, and the other one that it waits for.
  const Source* chain = nullptr;
  const Source* awaited = nullptr;
  // If its member's source is a timeout, the chain under that.
  const Source* limited = nullptr;
  // MakerId()s: that of its maker and, for a coroutine or a call, its own.
  uint32_t maker = 0;
  uint32_t self = 0;
  bool abandoned = false;

  const Work* waiter = nullptr;
  bool is_waiter = false;
};

// Under the roster's lock, which keeps the member's source alive.
Work CopyOf(const Member& member) {
  const Source* source = member.source;
  Work work = {.frame = {member.role(), member.site, member.progress.get(),
                         member.cancelled()},
               .chain = source,
               .maker = member.maker(),
               .abandoned = source != nullptr && source->abandoned()};
  if (member.role() == Role::kCoroutine) {
    const Source::Waiting waiting = source->waiting();
    work.frame = {member.role(), waiting.site, work.frame.progress,
                  work.frame.cancelled};
    work.self = Member::MakerId(waiting.lender);
    if (work.frame.progress == Progress::kWaiting)
      work.awaited = waiting.awaited;
    return work;
  }
  if (member.role() == Role::kCall) {
    const auto* request = static_cast<const Request*>(member.roster());
    work.self = Member::MakerId(request);
    work.awaited = std::exchange(work.chain, request);
  } else if (member.role() == Role::kRelay) {
    work.awaited = std::exchange(work.chain,
                                 static_cast<const RelayMember&>(member).outer);
  }
  if (member.role() >= Role::kCall && source != nullptr &&
      source->kind() != Source::Kind::kCoroutine) {
    work.limited = source->waiting().awaited;
  }
  return work;
}

// The only use of a roster. It goes from the newest to the oldest, and calls
// `on_work` and `on_heir` with no lock held.
void Scan(Roster& roster, absl::FunctionRef<void(const Work&)> on_work,
          absl::FunctionRef<void(Request&, bool nested)> on_heir) {
  struct Seen {
    Work work;
    SourceRef heir;
    bool nested;
  };
  absl::InlinedVector<Seen, Roster::kScanBatch> batch;
  roster.Scan(
      [&](Member& member) {
        batch.push_back(member.is_heir()
                            ? Seen{{}, NewRef(*member.source), member.nested()}
                            : Seen{CopyOf(member), nullptr, false});
      },
      [&] {
        for (const auto& [work, heir, nested] : batch) {
          heir != nullptr ? on_heir(static_cast<Request&>(*heir), nested)
                          : on_work(work);
        }
        batch.clear();
      });
}

// Adds the work of `request`, the newest first, with its call as the newest.
// A run lists all its heirs but those that are nested in others.
void Collect(Request& request, bool is_run, std::unordered_set<SourceRef>& seen,
             std::vector<Work>& all) {
  if (!seen.insert(NewRef(request)).second) return;
  const auto first = static_cast<ptrdiff_t>(all.size());
  bool has_call = false;
  Scan(
      request,
      [&](const Work& work) {
        const bool is_call = work.frame.role == Role::kCall;
        has_call = has_call || is_call;
        all.insert(is_call ? all.begin() + first : all.end(), work);
      },
      [&](Request& heir, bool nested) {
        if (is_run || nested) Collect(heir, /*is_run=*/false, seen, all);
      });
  if (has_call) return;
  // It stays out of the chain, so its work's futures went to its own maker.
  for (Work& work : std::span(all).subspan(first)) {
    if (work.maker == Member::MakerId(&request)) work.maker = request.maker();
  }
}

// A call whose future has handed its place to a relay, in a tail call.
bool HasSteppedAside(const Work& work) {
  return work.frame.role == Role::kCall && work.awaited == nullptr &&
         work.frame.progress == Progress::kWaiting;
}

// Whether it only ever comes after other work in its chain.
bool Follows(const Work& work) {
  return work.frame.role >= Role::kStage || HasSteppedAside(work);
}

// Finds who waits for what, in the work of one run, which is oldest first.
class Linker {
 public:
  explicit Linker(std::span<Work> all) : all_(all) {}

  void LinkAll() {
    // A relay is newer than the stages that come after it.
    AddToChains([](const Work& work) {
      return !Follows(work) && work.frame.role != Role::kRelay;
    });
    AddToChains(
        [](const Work& work) { return work.frame.role == Role::kRelay; });
    AddToChains([&](const Work& work) {
      return HasSteppedAside(work) && chains_.contains(work.chain);
    });
    AddToChains(
        [](const Work& work) { return work.frame.role >= Role::kStage; });
    for (Work& work : all_) LinkToAwaited(work);
    for (const auto& [source, last] : chains_) {
      if (last->waiter == nullptr) Adopt(*last);
    }
  }

 private:
  static void Link(Work& work, Work& waiter) {
    work.waiter = &waiter;
    waiter.is_waiter = true;
  }

  void AddToChains(absl::FunctionRef<bool(const Work&)> chosen) {
    for (Work& work : all_) {
      if (work.chain == nullptr || !chosen(work)) continue;
      Work* before = std::exchange(chains_[work.chain], &work);
      if (before != nullptr && Follows(work)) Link(*before, work);
    }
  }

  void LinkToAwaited(Work& work) {
    const Progress progress = work.frame.progress;
    if (progress == Progress::kQueued || progress == Progress::kRunning) return;
    if (work.frame.role < Role::kCoroutine || work.is_waiter ||
        HasSteppedAside(work))
      return;
    for (const Source* source : {work.awaited, work.limited}) {
      const auto found = chains_.find(source);
      if (found != chains_.end()) return Link(*found->second, work);
    }
    if (work.self != 0) open_makers_[work.self] = &work;
    if (work.frame.role != Role::kCoroutine)
      open_by_maker_[work.maker].push_back(&work);
  }

  // No roster lists a combinator or a timeout. So a chain that ends in nothing
  // is taken to feed *open* work, which waits for something unlisted, of the
  // same maker: the next that this made, or else the maker itself.
  void Adopt(Work& last) {
    if (last.frame.role >= Role::kLastStage) return;
    const auto found = open_makers_.find(last.maker);
    Work* maker = found != open_makers_.end() ? found->second : nullptr;
    if (maker != nullptr &&
        maker->frame.progress == Progress::kWaitingForCancelledWork) {
      if (last.frame.cancelled) Link(last, *maker);
      return;
    }
    if (last.abandoned) return;
    const std::vector<Work*>& open = open_by_maker_[last.maker];
    const auto next = std::ranges::upper_bound(open, &last);
    if (next != open.end()) return Link(last, **next);
    if (maker != nullptr) Link(last, *maker);
  }

  const std::span<Work> all_;
  std::unordered_map<const Source*, Work*> chains_;  // The last of each.
  std::unordered_map<uint32_t, Work*> open_makers_;
  std::unordered_map<uint32_t, std::vector<Work*>> open_by_maker_;
};

std::string Plural(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace

void WaitingStacks::AddRuns(Roster& shard) {
  std::vector<Work> all;
  std::vector<StackFrame> stack;
  const auto add_run = [&](Request& run, bool /*nested*/) {
    all.clear();
    Collect(run, /*is_run=*/true, seen_, all);
    std::ranges::reverse(all);
    Linker(all).LinkAll();
    for (const Work& top : all) {
      if (top.is_waiter || HasSteppedAside(top)) continue;
      stack.clear();
      for (const Work* work = &top;
           work != nullptr && stack.size() <= kMaxFrames; work = work->waiter) {
        stack.push_back(work->frame);
      }
      ++counts_[stack];
    }
  };
  Scan(shard, [](const Work& /*none*/) {}, add_run);
}

std::string WaitingStacks::ToString() const {
  std::map<std::string, int64_t> by_text;
  int64_t total = 0;
  for (const auto& [frames, count] : counts_) {
    const size_t shown = std::min(frames.size(), kMaxFrames);
    by_text[FormatStack({frames.data(), shown}) +
            (shown < frames.size() ? "  ...\n" : "")] += count;
    total += count;
  }
  std::multimap<int64_t, std::string_view, std::greater<>> by_count;
  for (const auto& [stack, count] : by_text) by_count.emplace(count, stack);
  std::string text = absl::StrCat(Plural(total, "stack"), " waiting\n");
  for (const auto& [count, stack] : by_count) {
    absl::StrAppend(&text, "\n", Plural(count, "stack"), ":\n", stack);
  }
  return text;
}

}  // namespace erelong::internal
