// An asynchronous stack: some work, then what waits for that, and so on.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_ASYNC_STACK_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_ASYNC_STACK_H_

#include <cstdint>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {

struct StackFrame {
  StackFrame() = default;
  StackFrame(Role role, std::source_location site,
             Progress progress = Progress::kWaiting, bool cancelled = false)
      : file(site.file_name()),
        line(site.line()),
        role(role),
        progress(progress),
        cancelled(cancelled) {}

  // One file may have several addresses, so frames that differ may read alike.
  friend bool operator==(const StackFrame&, const StackFrame&) = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const StackFrame& frame) {
    return Hash::combine(std::move(hash), static_cast<const void*>(frame.file),
                         frame.line, frame.role, frame.progress,
                         frame.cancelled);
  }

  const char* file = nullptr;
  uint32_t line = 0;
  Role role = Role::kOther;
  Progress progress = Progress::kWaiting;
  bool cancelled = false;
};

std::string_view NameOf(Role role);

// An indented line for each frame, or for each run of like frames. Those of
// erelong's own stages are left out, unless the stack begins with one.
std::string FormatStack(std::span<const StackFrame> frames);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_ASYNC_STACK_H_
