#include "erelong/futures/internal/request/async_stack.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace erelong::internal {
namespace {

std::string_view Remark(Progress progress) {
  switch (progress) {
    case Progress::kWaiting:
      return "";
    case Progress::kQueued:
      return ", queued";
    case Progress::kRunning:
      return ", running";
    case Progress::kWaitingForCancelledWork:
      return ", until the work that it gave up on ends";
  }
  return "";
}

}  // namespace

std::string_view NameOf(Role role) {
  switch (role) {
    case Role::kPromise:
      return "promise";
    case Role::kSleep:
      return "sleep";
    case Role::kShared:
      return "shared future";
    case Role::kSavedContext:
      return "saved context";
    case Role::kCoroutine:
      return "coroutine";
    case Role::kCall:
      return "request";
    case Role::kRelay:
    case Role::kStage:
    case Role::kLastStage:
      return "stage";
    case Role::kDetach:
      return "detached future";
    case Role::kOther:
      break;
  }
  return "work";
}

std::string FormatStack(std::span<const StackFrame> frames) {
  std::string text;
  for (auto at = frames.begin(); at != frames.end();) {
    const StackFrame& frame = *at;
    const auto end =
        std::find_if(at, frames.end(),
                     [&](const StackFrame& next) { return next != frame; });
    const auto times = end - std::exchange(at, end);
    if (frame.line == 0 && frame.role != Role::kDetach && !text.empty())
      continue;
    absl::StrAppend(&text, "  ", NameOf(frame.role));
    if (frame.line != 0)
      absl::StrAppend(&text, " at ", frame.file, ":", frame.line);
    absl::StrAppend(
        &text, Remark(frame.progress), frame.cancelled ? ", cancelled" : "",
        times > 1 ? absl::StrCat(" (", times, " times)") : "", "\n");
  }
  return text;
}

}  // namespace erelong::internal
