// Asio's error codes as statuses.
//
//   absl::Status status = erelong::ErrorCodeToStatus(error);
//   if (erelong::HasErrorCode(status, boost::asio::error::eof)) Close();
//
// Both functions also take a std::error_code, and are thread-safe.

#ifndef ERELONG_ADAPTERS_ASIO_STATUS_H_
#define ERELONG_ADAPTERS_ASIO_STATUS_H_

#include "absl/status/status.h"
#include "boost/system/error_code.hpp"

namespace erelong {

// OK for success. A connection that is refused, reset or broken is
// kUnavailable, the end of a stream or channel is kOutOfRange, and an errno
// otherwise maps as in Abseil. An error of a library that Asio does not know is
// kUnknown.
absl::Status ErrorCodeToStatus(const boost::system::error_code& error);

// Whether ErrorCodeToStatus() made `status` from exactly `error`.
bool HasErrorCode(const absl::Status& status,
                  const boost::system::error_code& error);

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_ASIO_STATUS_H_
