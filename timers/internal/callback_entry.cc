#include "erelong/timers/internal/callback_entry.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "erelong/executors/error_handler.h"

namespace erelong::internal {

TaskList CallbackEntry::Expire(absl::Status status) noexcept {
  status_ = std::move(status);
  TaskList tasks;
  tasks.PushBack(this);
  return tasks;
}

void CallbackEntry::Abandon(absl::Status why) noexcept {
  status_ = std::move(why);
  Run();
}

void CallbackEntry::ReportLoss() const {
  ReportUnhandledError(absl::Status(
      status_.code(),
      absl::StrCat("the callback scheduled at ", site_.file_name(), ":",
                   site_.line(), " will never run: ", status_.message())));
}

}  // namespace erelong::internal
