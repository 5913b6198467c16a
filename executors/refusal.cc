#include "erelong/executors/refusal.h"

#include <string_view>

#include "absl/strings/cord.h"

namespace erelong {
namespace {

constexpr std::string_view kPayloadUrl = "erelong/refusal";

}  // namespace

bool IsRefusal(const absl::Status& status) {
  return status.GetPayload(kPayloadUrl).has_value();
}

absl::Status internal::AsRefusal(absl::Status status) {
  status.SetPayload(kPayloadUrl, absl::Cord());
  return status;
}

}  // namespace erelong
