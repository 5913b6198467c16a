#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "benchmarks/curl/workload.h"
#include "benchmarks/drivers/harness.h"

namespace erelong::bench {
namespace {

[[noreturn]] void Serve(int listener) {
  const std::string reply =
      "HTTP/1.1 200 OK\r\nDate: Mon, 04 Jan 2027 12:00:00 GMT\r\n"
      "Content-Type: application/json\r\nCache-Control: no-store\r\n"
      "Content-Length: " +
      std::to_string(kBodyBytes) + "\r\n\r\n" + std::string(kBodyBytes, ' ');
  const int epoll = epoll_create1(0);
  const auto watch = [&](int socket) {
    epoll_event event = {.events = EPOLLIN, .data = {.fd = socket}};
    Require(epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event) == 0,
            "the server can watch a socket");
  };
  watch(listener);
  while (true) {
    epoll_event events[256];
    const int ready = epoll_wait(epoll, events, 256, -1);
    for (int i = 0; i < ready; ++i) {
      const int socket = events[i].data.fd;
      char request[1024];  // On loopback, so small a request comes whole.
      if (socket == listener) {
        watch(accept(listener, nullptr, nullptr));
      } else if (read(socket, request, sizeof(request)) > 0) {
        send(socket, reply.data(), reply.size(), MSG_NOSIGNAL);
      } else {
        close(socket);
      }
    }
  }
}

}  // namespace

std::string StartServer() {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof(address);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  Require(bind(listener, generic, size) == 0 &&
              listen(listener, SOMAXCONN) == 0 &&
              getsockname(listener, generic, &size) == 0,
          "the server can listen");
  const pid_t child = fork();
  Require(child >= 0, "the server can start");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Serve(listener);
  }
  close(listener);
  return "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port)) + "/";
}

}  // namespace erelong::bench
