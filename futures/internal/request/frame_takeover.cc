#include "erelong/futures/internal/request/frame_takeover.h"

#include <cstdint>
#include <cstring>

namespace erelong::internal {

// Out of line, so that g++ stores these fields before, and reads them again
// after.
[[gnu::noinline]] bool RaiseFrameCount(void* first_awaiter) noexcept {
  struct Fields {
    uint16_t resume_index;
    uint16_t count;
    uint8_t needs_free;
    uint8_t has_resumed;
  } fields;
  char* const place = static_cast<char*>(first_awaiter) - sizeof fields;
  std::memcpy(&fields, place, sizeof fields);
  if (fields.resume_index != 2 || fields.count != 2 || fields.needs_free != 1 ||
      fields.has_resumed != 0) {
    return false;
  }
  fields.count = 1 << 14;
  std::memcpy(place, &fields, sizeof fields);
  return true;
}

}  // namespace erelong::internal
