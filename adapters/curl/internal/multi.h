// A multi handle of libcurl, with the epoll set and the timer that drive it.
// Unlike curl_multi_poll(), a wait costs nothing for a transfer that is idle.
//
// libcurl lets go of a socket after each transfer. So that this takes no system
// call, an event disarms its socket, which then stays in the set until it
// closes.

#ifndef ERELONG_ADAPTERS_CURL_INTERNAL_MULTI_H_
#define ERELONG_ADAPTERS_CURL_INTERNAL_MULTI_H_

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "curl/curl.h"
#include "erelong/base/platform.h"

namespace erelong::curl_internal {

// Not thread-safe.
class Multi {
 public:
  // Hears that a handle's socket cannot be watched, from within libcurl.
  using OnUnwatched = absl::AnyInvocable<void(CURL*, absl::Status)>;

  // Wait() returns whenever the eventfd `bell` is written to.
  static absl::StatusOr<std::unique_ptr<Multi>> Make(int bell,
                                                     OnUnwatched on_unwatched);
  Multi(const Multi&) = delete;
  Multi& operator=(const Multi&) = delete;
  ~Multi();

  CURLM* get() const { return multi_; }

  // Finds the sockets that are ready. If `may_sleep`, it waits for one, for the
  // bell, or for libcurl's timer.
  void Wait(bool may_sleep);
  // Has libcurl deal with those sockets, and with its timer if that is due. It
  // calls `after_each` whenever libcurl returns.
  absl::Status Work(absl::FunctionRef<void()> after_each);

 private:
  struct Socket {
    uint32_t wanted = 0;  // The events that libcurl asks for.
    bool armed = false;
  };

  Multi() = default;

  // False, with errno, if it cannot.
  bool Arm(int socket);

  static int OnSocket(CURL* easy, curl_socket_t socket, int what, void* self,
                      void*) noexcept;
  static int OnTimer(CURLM*, long milliseconds, void* self) noexcept;

  CURLM* multi_ = nullptr;
  int epoll_ = -1;
  int bell_ = -1;
  OnUnwatched on_unwatched_;
  internal::Nanos due_ = internal::kNever;
  std::array<epoll_event, 256> events_;
  int ready_ = 0;
  std::vector<Socket> sockets_;  // By descriptor.
};

}  // namespace erelong::curl_internal

#endif  // ERELONG_ADAPTERS_CURL_INTERNAL_MULTI_H_
