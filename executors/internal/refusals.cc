#include "erelong/executors/internal/refusals.h"

#include "absl/log/absl_log.h"
#include "absl/strings/str_cat.h"
#include "erelong/executors/bad_option.h"
#include "erelong/executors/refusal.h"

namespace erelong::internal {
namespace {

absl::Status Named(std::string_view name, const absl::Status& cause) {
  return {cause.code(),
          absl::StrCat("executor \"", name, "\": ", cause.message())};
}

}  // namespace

absl::Status ExecutorError(std::string_view name, const absl::Status& cause) {
  return AsRefusal(Named(name, cause));
}

absl::Status ShutDownError(std::string_view name) {
  return ExecutorError(name, absl::UnavailableError("it has shut down"));
}

absl::Status QueueFullError(std::string_view name, int64_t max_queued) {
  return Named(name,
               absl::ResourceExhaustedError(absl::StrCat(
                   "its queue is full (max_queued is ", max_queued, ")")));
}

absl::Status CheckThreads(std::string_view field, int threads) {
  constexpr int kMaxThreads = 32'768;
  if (threads >= 1 && threads <= kMaxThreads) return absl::OkStatus();
  return BadOption(field, absl::StrCat("from 1 to ", kMaxThreads), threads);
}

absl::Status LogStartError(std::string_view name, const absl::Status& cause) {
  absl::Status error = ExecutorError(name, cause);
  ABSL_LOG(ERROR) << "erelong: " << error;
  return error;
}

}  // namespace erelong::internal
