#include "erelong/adapters/grpc/status.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace erelong {
namespace {

// A message is percent-encoded on the wire.
size_t WireSize(char c) { return absl::ascii_isprint(c) && c != '%' ? 1 : 3; }

size_t WireSize(std::string_view message) {
  size_t size = 0;
  for (const char c : message) size += WireSize(c);
  return size;
}

size_t Base64Size(size_t bytes) { return (bytes + 2) / 3 * 4; }

// The longest start of `message` that fits and splits no UTF-8 character.
std::string_view StartOf(std::string_view message, size_t room) {
  size_t end = 0;
  for (; end < message.size() && WireSize(message[end]) <= room; ++end) {
    room -= WireSize(message[end]);
  }
  const auto splits = [&] {
    return end > 0 && end < message.size() && (message[end] & 0xC0) == 0x80;
  };
  for (int back = 0; back < 3 && splits(); ++back) --end;
  return message.substr(0, end);
}

// `message` and then `note`, in `room` bytes on the wire.
std::string Fit(std::string_view message, std::string note, size_t room) {
  if (WireSize(message) + note.size() > room) {
    note = absl::StrCat(" [cut from ", message.size(), " bytes]", note);
  }
  if (note.size() > room) note.clear();
  return absl::StrCat(StartOf(message, room - note.size()), note);
}

}  // namespace

// Both libraries number their codes as google.rpc.Code does.

absl::Status FromGrpcStatus(const grpc::Status& status) {
  absl::Status converted(static_cast<absl::StatusCode>(status.error_code()),
                         status.error_message());
  if (!status.error_details().empty()) {
    converted.SetPayload(kGrpcDetailsUrl, absl::Cord(status.error_details()));
  }
  return converted;
}

grpc::Status ToGrpcStatus(const absl::Status& status, size_t max_bytes) {
  const std::string_view message = status.message();
  absl::Cord details =
      status.GetPayload(kGrpcDetailsUrl).value_or(absl::Cord());
  const size_t reserved = std::min(WireSize(message), max_bytes / 4);
  std::string note;
  if (Base64Size(details.size()) > max_bytes - reserved) {
    note = absl::StrCat(" [", details.size(), " bytes of details dropped]");
    details.Clear();
  }
  return {static_cast<grpc::StatusCode>(status.code()),
          Fit(message, std::move(note), max_bytes - Base64Size(details.size())),
          std::string(details)};
}

}  // namespace erelong
