#include "erelong/futures/shed.h"

#include <string_view>

#include "absl/strings/cord.h"

namespace erelong {
namespace {

constexpr std::string_view kPayloadUrl = "erelong/shed";

}  // namespace

bool IsShed(const absl::Status& status) {
  return status.GetPayload(kPayloadUrl).has_value();
}

absl::Status AsShed(absl::Status status) {
  status.SetPayload(kPayloadUrl, absl::Cord());
  return status;
}

}  // namespace erelong
