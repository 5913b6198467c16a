#include "erelong/futures/async_stack.h"

#include <algorithm>
#include <source_location>
#include <span>
#include <utility>
#include <vector>

#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/internal/request/async_stack.h"
#include "erelong/futures/internal/request/lender.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong {
namespace internal {
namespace {

// Puts each request between the code inside it and the code that made it.
class StackBuilder {
 public:
  explicit StackBuilder(Request* innermost) {
    if (innermost != nullptr) lineage_ = innermost->Lineage();
    outer_ = lineage_;
  }

  // `request` is that of the frame's code, and may be null or have ended.
  void Add(StackFrame frame, const Request* request) {
    if (request == nullptr || std::ranges::count(outer_, request) != 0) {
      AddRequestsInside(request);
    }
    frames_.push_back(frame);
  }

  std::string Finish() {
    AddRequestsInside(nullptr);
    return FormatStack(frames_);
  }

 private:
  void AddRequestsInside(const Request* request) {
    for (; !outer_.empty() && outer_.front() != request;
         outer_ = outer_.subspan(1)) {
      frames_.emplace_back(Role::kCall, outer_.front()->call_site());
    }
  }

  std::vector<const Request*> lineage_;
  std::span<const Request*> outer_;  // Those that have no frame yet.
  std::vector<StackFrame> frames_;
};

std::string DescribeStack(const Frame& running) {
  StackBuilder stack(running.request);
  // The frames of calls have no source, and their requests stand for them.
  const Frame* code = &running;
  while (code->source == nullptr && code->caller != nullptr)
    code = code->caller;
  bool is_stage = code->source != nullptr && IsKnown(code->site);
  const auto add_stage = [&] {
    if (!std::exchange(is_stage, false)) return;
    stack.Add({Role::kStage, code->site, Progress::kRunning}, code->request);
  };
  if (running.lender != nullptr) {
    running.lender->Ascend(
        [&](const Frame& frame, Progress progress, std::source_location site) {
          if (frame.source == code->source) is_stage = false;
          add_stage();
          stack.Add({Role::kCoroutine, site, progress}, frame.request);
        });
  }
  add_stage();
  return stack.Finish();
}

}  // namespace
}  // namespace internal

std::string CurrentAsyncStack() {
  const internal::Frame* frame = internal::CurrentFrame();
  return frame != nullptr ? internal::DescribeStack(*frame) : "";
}

}  // namespace erelong
