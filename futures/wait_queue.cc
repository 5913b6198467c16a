#include "erelong/futures/wait_queue.h"

#include "absl/strings/str_cat.h"
#include "erelong/executors/bad_option.h"
#include "erelong/futures/call.h"
#include "erelong/futures/shed.h"

namespace erelong {

absl::Status WaitRoom::Validate(int64_t least) const {
  if (max_waiting_ >= least) return absl::OkStatus();
  return BadOption(option_, absl::StrCat("at least ", least), max_waiting_);
}

absl::Status WaitRoom::UnansweredError() {
  return absl::AbortedError("the waiter was dropped without an answer");
}

absl::Status WaitRoom::FullError(std::source_location site) const {
  return AsShed(ErrorAt(
      site, absl::ResourceExhaustedError(absl::StrCat(
                "the queue is full: ", option_, " is ", max_waiting_))));
}

}  // namespace erelong
