#include "erelong/adapters/asio/status.h"

#include <string>
#include <string_view>
#include <system_error>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "boost/asio/error.hpp"
#include "boost/asio/experimental/channel_error.hpp"

namespace erelong {
namespace {

using ::boost::system::error_code;

constexpr std::string_view kPayloadUrl = "erelong/boost.system.error_code";

// Boost's error_code can hold a standard one, but then hides its category and
// value. The standard one that it converts to shows them in either case.
std::string Identify(const std::error_code& error) {
  return absl::StrCat(error.category().name(), ":", error.value());
}

absl::StatusCode CodeOf(const std::error_code& error) {
  namespace known = boost::asio::error;
  namespace channel = boost::asio::experimental::error;
  using enum absl::StatusCode;
  const auto is = [&](const error_code& other) {
    return error == static_cast<std::error_code>(other);
  };
  if (is(known::eof) || is(channel::channel_closed)) return kOutOfRange;
  if (is(channel::channel_cancelled)) return kCancelled;
  if (is(known::already_open)) return kFailedPrecondition;
  if (is(known::host_not_found) || is(known::service_not_found) ||
      is(known::no_data) || is(known::not_found)) {
    return kNotFound;
  }
  if (error == std::errc::broken_pipe || is(known::host_not_found_try_again)) {
    return kUnavailable;
  }
  const std::error_condition posix = error.default_error_condition();
  if (posix && posix.category() == std::generic_category()) {
    return absl::ErrnoToStatusCode(posix.value());
  }
  // Only the errno values of POSIX have a generic condition.
  if (error.category() == std::system_category()) {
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
