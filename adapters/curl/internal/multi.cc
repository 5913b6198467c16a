#include "erelong/adapters/curl/internal/multi.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <span>
#include <utility>

#include "erelong/adapters/curl/internal/errors.h"

namespace erelong::curl_internal {
namespace {

using internal::kNever;
using internal::MonotonicNow;
using internal::Nanos;

constexpr Nanos kMillisecond = 1'000'000;
// libcurl is content to be called early, and then names its time again.
constexpr long kLongestWaitMs = 3'600'000;

bool Watch(int epoll, int operation, int descriptor, uint32_t events) {
  epoll_event event = {.events = events, .data = {.fd = descriptor}};
  return epoll_ctl(epoll, operation, descriptor, &event) == 0;
}

int ToCurl(uint32_t events) {
  // After an error or a hang-up there may still be a reply to read, and the
  // read or write that fails names the cause.
  if (events & (EPOLLERR | EPOLLHUP)) return CURL_CSELECT_IN | CURL_CSELECT_OUT;
  return (events & EPOLLIN ? CURL_CSELECT_IN : 0) |
         (events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Multi>> Multi::Make(int bell,
                                                   OnUnwatched on_unwatched) {
  // It is never undone, since the application may use libcurl too.
  static const CURLcode initialized = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (initialized != CURLE_OK) return CurlError(initialized);
  std::unique_ptr<Multi> self(new Multi);
  self->bell_ = bell;
  self->on_unwatched_ = std::move(on_unwatched);
  self->epoll_ = epoll_create1(EPOLL_CLOEXEC);
  if (self->epoll_ < 0 ||
      !Watch(self->epoll_, EPOLL_CTL_ADD, bell, EPOLLIN | EPOLLET)) {
    return absl::ErrnoToStatus(errno, "HttpClient: epoll");
  }
  self->multi_ = curl_multi_init();
  if (self->multi_ == nullptr) return MultiError(CURLM_OUT_OF_MEMORY);
  curl_multi_setopt(self->multi_, CURLMOPT_SOCKETFUNCTION, OnSocket);
  curl_multi_setopt(self->multi_, CURLMOPT_SOCKETDATA, self.get());
  curl_multi_setopt(self->multi_, CURLMOPT_TIMERFUNCTION, OnTimer);
  curl_multi_setopt(self->multi_, CURLMOPT_TIMERDATA, self.get());
  return self;
}

Multi::~Multi() {
  if (multi_ != nullptr) curl_multi_cleanup(multi_);
  if (epoll_ >= 0) close(epoll_);
}

void Multi::Wait(bool may_sleep) {
  int timeout = may_sleep ? -1 : 0;
  if (may_sleep && due_ != kNever) {
    const Nanos left = std::max<Nanos>(due_ - MonotonicNow(), 0);
    timeout = static_cast<int>((left + kMillisecond - 1) / kMillisecond);
  }
  // It fails only when a signal interrupts it.
  ready_ =
      std::max(epoll_wait(epoll_, events_.data(), events_.size(), timeout), 0);
}

absl::Status Multi::Work(absl::FunctionRef<void()> after_each) {
  absl::Status status;
  const auto act = [&](curl_socket_t socket, int what) {
    int running = 0;
    status.Update(
        MultiError(curl_multi_socket_action(multi_, socket, what, &running)));
    after_each();
  };
  const std::span<const epoll_event> ready(events_.data(), ready_);
  for (const epoll_event& event : ready) {
    if (event.data.fd != bell_) sockets_[event.data.fd].armed = false;
  }
  for (const epoll_event& event : ready) {
    const int socket = event.data.fd;
    if (socket == bell_) continue;
    act(socket, ToCurl(event.events));
    // It is in the set already, so this cannot fail.
    if (sockets_[socket].wanted != 0 && !sockets_[socket].armed) Arm(socket);
  }
  if (due_ <= MonotonicNow()) {
    due_ = kNever;
    act(CURL_SOCKET_TIMEOUT, 0);
  }
  return status;
}

bool Multi::Arm(int socket) {
  const uint32_t events = sockets_[socket].wanted | EPOLLONESHOT;
  sockets_[socket].armed =
      Watch(epoll_, EPOLL_CTL_MOD, socket, events) ||
      (errno == ENOENT && Watch(epoll_, EPOLL_CTL_ADD, socket, events));
  return sockets_[socket].armed;
}

int Multi::OnSocket(CURL* easy, curl_socket_t socket, int what, void* self,
                    void*) noexcept {
  Multi& multi = *static_cast<Multi*>(self);
  if (socket >= std::ssize(multi.sockets_)) multi.sockets_.resize(socket + 1);
  Socket& state = multi.sockets_[socket];
  state.wanted = (what & CURL_POLL_IN ? uint32_t{EPOLLIN} : 0) |
                 (what & CURL_POLL_OUT ? uint32_t{EPOLLOUT} : 0);
  if (state.wanted == 0) {
    if (std::exchange(state.armed, false)) {
      Watch(multi.epoll_, EPOLL_CTL_DEL, socket, 0);
    }
  } else if (!multi.Arm(socket)) {
    multi.on_unwatched_(easy, absl::ErrnoToStatus(errno, "HttpClient: epoll"));
  }
  return 0;  // An error would end every transfer.
}

int Multi::OnTimer(CURLM*, long milliseconds, void* self) noexcept {
  static_cast<Multi*>(self)->due_ =
      milliseconds < 0
          ? kNever
          : MonotonicNow() +
                std::min(milliseconds, kLongestWaitMs) * kMillisecond;
  return 0;
}

}  // namespace erelong::curl_internal
