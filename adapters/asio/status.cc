#include "erelong/adapters/asio/status.h"

#include <string>
#include <string_view>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "boost/asio/error.hpp"

namespace erelong {
namespace {

using ::boost::system::error_code;

constexpr std::string_view kPayloadUrl = "erelong/boost.system.error_code";

std::string Identify(const error_code& error) {
  return absl::StrCat(error.category().name(), ":", error.value());
}

absl::StatusCode CodeOf(const error_code& error) {
  namespace known = boost::asio::error;
  using enum absl::StatusCode;
  if (error == known::eof) return kOutOfRange;
  if (error == known::already_open) return kFailedPrecondition;
  if (error == known::host_not_found || error == known::service_not_found ||
      error == known::no_data || error == known::not_found) {
    return kNotFound;
  }
  if (error == known::broken_pipe || error == known::host_not_found_try_again) {
    return kUnavailable;
  }
  const boost::system::error_condition posix = error.default_error_condition();
  if (posix.failed() && posix.category() == boost::system::generic_category()) {
    return absl::ErrnoToStatusCode(posix.value());
  }
  // Boost gives only the errno values of POSIX a generic condition.
  if (error.category() == boost::system::system_category()) {
    return absl::ErrnoToStatusCode(error.value());
  }
  return kUnknown;
}

}  // namespace

absl::Status ErrorCodeToStatus(const error_code& error) {
  if (!error) return absl::OkStatus();
  absl::Status status(CodeOf(error), error.message());
  status.SetPayload(kPayloadUrl, absl::Cord(Identify(error)));
  return status;
}

bool HasErrorCode(const absl::Status& status, const error_code& error) {
  const auto payload = status.GetPayload(kPayloadUrl);
  return payload.has_value() && *payload == Identify(error);
}

}  // namespace erelong
