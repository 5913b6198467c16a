// The cheapest form: one thread with no lock, and handles and buffers that are
// set up once. Headers are kept as one string, and are not parsed.

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "benchmarks/curl/workload.h"
#include "benchmarks/drivers/harness.h"
#include "curl/curl.h"

namespace erelong::bench {
namespace {

class Calls {
 public:
  Calls(const std::string& url, Tally& tally) : url_(url), tally_(tally) {}
  ~Calls() { curl_multi_cleanup(multi); }

  void StartAll() {
    for (Call& call : calls_) {
      curl_easy_setopt(call.easy, CURLOPT_PRIVATE, &call);
      curl_easy_setopt(call.easy, CURLOPT_PROXY, "");
      curl_easy_setopt(call.easy, CURLOPT_NOSIGNAL, 1L);
      curl_easy_setopt(call.easy, CURLOPT_ACCEPT_ENCODING, "gzip");
      curl_easy_setopt(call.easy, CURLOPT_TIMEOUT_MS, long{kTimeoutMs});
      curl_easy_setopt(call.easy, CURLOPT_HEADERFUNCTION, Append);
      curl_easy_setopt(call.easy, CURLOPT_HEADERDATA, &call.headers);
      curl_easy_setopt(call.easy, CURLOPT_WRITEFUNCTION, Append);
      curl_easy_setopt(call.easy, CURLOPT_WRITEDATA, &call.body);
      Start(call);
    }
  }

  // False once all have ended.
  bool ReplaceFinished() {
    int left = 0;
    while (const CURLMsg* message = curl_multi_info_read(multi, &left)) {
      Call* call = nullptr;
      long code = 0;
      curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
      curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &code);
      Require(message->data.result == CURLE_OK && code == 200 &&
                  call->body.size() == kBodyBytes,
              "each call succeeds");
      curl_multi_remove_handle(multi, call->easy);
      if (tally_.Count()) {
        Start(*call);
      } else {
        --going_;
      }
    }
    return going_ > 0;
  }

  CURLM* const multi = curl_multi_init();

 private:
  struct Call {
    ~Call() { curl_easy_cleanup(easy); }

    CURL* const easy = curl_easy_init();
    std::string headers;
    std::string body;
  };

  static size_t Append(char* data, size_t, size_t size, void* text) {
    static_cast<std::string*>(text)->append(data, size);
    return size;
  }

  void Start(Call& call) {
    call.headers.clear();
    call.body.clear();
    curl_easy_setopt(call.easy, CURLOPT_URL, url_.c_str());
    curl_multi_add_handle(multi, call.easy);
  }

  const std::string& url_;
  Tally& tally_;
  std::vector<Call> calls_ = std::vector<Call>(kInFlight);
  int going_ = kInFlight;
};

struct Reactor {
  ~Reactor() { close(epoll); }

  // As in the adapter, an event disarms its socket, which saves a system call.
  struct Socket {
    uint32_t wanted = 0;
    bool armed = false;
  };

  void Arm(int socket) {
    epoll_event event = {.events = sockets[socket].wanted | EPOLLONESHOT,
                         .data = {.fd = socket}};
    sockets[socket].armed =
        epoll_ctl(epoll, EPOLL_CTL_MOD, socket, &event) == 0 ||
        epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event) == 0;
  }

  static int OnSocket(CURL*, curl_socket_t socket, int what, void* self,
                      void*) {
    Reactor& reactor = *static_cast<Reactor*>(self);
    Socket& state = reactor.sockets.at(socket);
    state.wanted = 0;
    if (what & CURL_POLL_IN) state.wanted |= EPOLLIN;
    if (what & CURL_POLL_OUT) state.wanted |= EPOLLOUT;
    if (state.wanted != 0) {
      reactor.Arm(socket);
    } else if (std::exchange(state.armed, false)) {
      epoll_ctl(reactor.epoll, EPOLL_CTL_DEL, socket, nullptr);
    }
    return 0;
  }

  static int OnTimer(CURLM*, long milliseconds, void* self) {
    std::optional<Clock::time_point>& due = static_cast<Reactor*>(self)->due;
    due = Clock::now() + std::chrono::milliseconds(milliseconds);
    if (milliseconds < 0) due.reset();
    return 0;
  }

  void Turn() {
    int timeout = -1;
    if (due.has_value()) {
      const auto left =
          std::chrono::ceil<std::chrono::milliseconds>(*due - Clock::now());
      timeout = std::max(static_cast<int>(left.count()), 0);
    }
    epoll_event events[256];
    const int ready = epoll_wait(epoll, events, 256, timeout);
    int running = 0;
    for (int i = 0; i < ready; ++i) {
      const int what = (events[i].events & EPOLLIN ? CURL_CSELECT_IN : 0) |
                       (events[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
      const int socket = events[i].data.fd;
      sockets[socket].armed = false;
      curl_multi_socket_action(multi, socket, what, &running);
      if (sockets[socket].wanted != 0 && !sockets[socket].armed) Arm(socket);
    }
    if (due.has_value() && *due <= Clock::now()) {
      due.reset();
      curl_multi_socket_action(multi, CURL_SOCKET_TIMEOUT, 0, &running);
    }
  }

  const int epoll = epoll_create1(0);
  CURLM* multi = nullptr;
  std::vector<Socket> sockets = std::vector<Socket>(2 * kInFlight);
  std::optional<Clock::time_point> due;
};

}  // namespace

void RunByHandWithEpoll(const std::string& url, Tally& tally) {
  Reactor reactor;
  Calls calls(url, tally);
  reactor.multi = calls.multi;
  curl_multi_setopt(calls.multi, CURLMOPT_SOCKETFUNCTION, Reactor::OnSocket);
  curl_multi_setopt(calls.multi, CURLMOPT_SOCKETDATA, &reactor);
  curl_multi_setopt(calls.multi, CURLMOPT_TIMERFUNCTION, Reactor::OnTimer);
  curl_multi_setopt(calls.multi, CURLMOPT_TIMERDATA, &reactor);
  calls.StartAll();
  while (calls.ReplaceFinished()) reactor.Turn();
}

void RunByHandWithPoll(const std::string& url, Tally& tally) {
  Calls calls(url, tally);
  calls.StartAll();
  while (calls.ReplaceFinished()) {
    int running = 0;
    curl_multi_poll(calls.multi, nullptr, 0, kTimeoutMs, nullptr);
    curl_multi_perform(calls.multi, &running);
  }
}

}  // namespace erelong::bench
