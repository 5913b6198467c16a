// Runs the gateway as a process. Mostly the test itself plays the backend, so
// that it decides when each answer comes.

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <filesystem>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// A socket or a pipe.
class Stream {
 public:
  explicit Stream(int fd) : fd_(fd) { PCHECK(fd >= 0); }
  Stream(Stream&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~Stream() { Close(); }

  int fd() const { return fd_; }
  void Close() {
    if (fd_ >= 0) close(std::exchange(fd_, -1));
  }

  void Send(std::string_view text) const {
    EXPECT_EQ(send(fd_, text.data(), text.size(), MSG_NOSIGNAL),
              std::ssize(text));
  }
  void Get(std::string_view target) const {
    Send(absl::StrCat("GET ", target, " HTTP/1.1\r\nHost: test\r\n\r\n"));
  }
  void Answer(int code, std::string_view body = "") const {
    Send(absl::StrCat("HTTP/1.1 ", code, " X\r\nContent-Length: ", body.size(),
                      "\r\n\r\n", body));
  }

  // Up to and including `end`, or all that comes before the stream's end.
  std::string ReadUntil(std::string_view end) const {
    std::string text;
    while (!text.ends_with(end) && ReadByte(text)) {
    }
    return text;
  }

  // One request or response. Empty if the peer has closed.
  std::string Read() const {
    constexpr std::string_view kLength = "Content-Length: ";
    std::string text = ReadUntil("\r\n\r\n");
    const size_t at = text.find(kLength);
    if (at == std::string::npos) return text;
    for (int left = std::stoi(text.substr(at + kLength.size()));
         left > 0 && ReadByte(text); --left) {
    }
    return text;
  }

  bool ReadByte(std::string& text) const {
    char byte = 0;
    if (read(fd_, &byte, 1) != 1) return false;
    text.push_back(byte);
    return true;
  }

 private:
  int fd_;
};

class Loopback {
 public:
  explicit Loopback(int port) {
    address_.sin_family = AF_INET;
    address_.sin_port = htons(port);
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  }

  static Stream NewSocket() {
    return Stream(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  }

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&address_); }
  int port() const { return ntohs(address_.sin_port); }

  socklen_t size = sizeof(sockaddr_in);

 private:
  sockaddr_in address_ = {};
};

class FakeBackend {
 public:
  FakeBackend() {
    PCHECK(bind(socket_.fd(), address_.get(), address_.size) == 0);
    PCHECK(getsockname(socket_.fd(), address_.get(), &address_.size) == 0);
    PCHECK(listen(socket_.fd(), SOMAXCONN) == 0);
  }

  int port() const { return address_.port(); }

  // The gateway's next connection, with its request read.
  Stream Accept() const {
    Stream call(accept4(socket_.fd(), nullptr, nullptr, SOCK_CLOEXEC));
    EXPECT_THAT(call.Read(), StartsWith("GET /"));
    return call;
  }

  // Refuses connections from now on.
  void Stop() const { shutdown(socket_.fd(), SHUT_RDWR); }

 private:
  Stream socket_ = Loopback::NewSocket();
  Loopback address_{0};
};

class Program {
 public:
  Program(const std::string& name, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), "examples/gateway/" + name);
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);
    int ends[2];
    PCHECK(pipe2(ends, O_CLOEXEC) == 0);
    output_.emplace(ends[0]);
    pid_ = fork();
    PCHECK(pid_ >= 0);
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(ends[1], STDOUT_FILENO);
      dup2(ends[1], STDERR_FILENO);
      execv(argv[0], argv.data());
      _exit(127);
    }
    close(ends[1]);
    first_line_ = output_->ReadUntil("\n");
  }
  Program(const Program&) = delete;

  // A clean exit is part of every test, and is where sanitizers report.
  ~Program() {
    if (pid_ == 0) return;
    Signal(SIGTERM);
    EXPECT_EQ(Wait(), 0) << rest_;
  }

  const std::string& first_line() const { return first_line_; }

  int port() const {
    constexpr std::string_view kPrefix = "listening on 127.0.0.1:";
    CHECK(first_line_.starts_with(kPrefix)) << first_line_;
    return std::stoi(first_line_.substr(kPrefix.size()));
  }

  Stream Connect() const {
    Loopback address(port());
    Stream stream = Loopback::NewSocket();
    PCHECK(connect(stream.fd(), address.get(), address.size) == 0);
    return stream;
  }

  // A new connection, on which a request has been sent.
  Stream Get(std::string_view target = "/") const {
    Stream stream = Connect();
    stream.Get(target);
    return stream;
  }

  void Signal(int signal) const { kill(pid_, signal); }

  // The exit code, or -1 after a signal.
  int Wait() {
    while (output_->ReadByte(rest_)) {
    }
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  // The number of entries in /proc/PID/`directory`.
  std::ptrdiff_t Count(std::string_view directory) const {
    return std::distance(std::filesystem::directory_iterator(
                             absl::StrCat("/proc/", pid_, "/", directory)),
                         {});
  }

 private:
  pid_t pid_;
  std::optional<Stream> output_;
  std::string first_line_;
  std::string rest_;
};

auto HasCode(int code) { return StartsWith(absl::StrCat("HTTP/1.1 ", code)); }

// With no timeout to speak of, unless `flags` has one.
Program StartGateway(int backend_port, std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(),
               {absl::StrCat("--backend_port=", backend_port), "--timeout=1h"});
  return {"gateway", std::move(flags)};
}

TEST(GatewayTest, ForwardsToTheRealBackendInBothModes) {
  const Program backend("backend", {});
  for (const char* mode : {"--noblocking", "--blocking"}) {
    const Program gateway = StartGateway(backend.port(), {mode});
    const Stream client = gateway.Get("/?delay_ms=5");
    EXPECT_THAT(client.Read(), AllOf(HasCode(200), HasSubstr("waited 5 ms")));
    client.Get("/?delay_ms=soon");
    EXPECT_THAT(client.Read(), HasCode(400));
  }
}

TEST(GatewayTest, HoldsManyRequestsOnAFewThreads) {
  constexpr int kRequests = 300;
  const FakeBackend backend;
  const Program gateway = StartGateway(backend.port());
  std::vector<Stream> clients;
  std::vector<Stream> calls;
  for (int i = 0; i < kRequests; ++i) {
    clients.push_back(gateway.Get());
    calls.push_back(backend.Accept());
  }
  EXPECT_LE(gateway.Count("task"), 12);
  EXPECT_THAT(gateway.Get("/metrics").Read(),
              HasSubstr("\ngateway_in_flight 300\n"));
  EXPECT_THAT(gateway.Get("/pending").Read(), HasSubstr("gateway.cc"));
  EXPECT_THAT(
      gateway.Get("/waiting").Read(),
      AllOf(HasSubstr("text/plain"),
            HasSubstr("coroutine at examples/gateway/backend_client.cc:")));
  for (int i = 0; i < kRequests; ++i)
    calls[i].Answer(200, absl::StrCat("<", i, ">"));
  for (int i = 0; i < kRequests; ++i) {
    EXPECT_THAT(clients[i].Read(), HasSubstr(absl::StrCat("<", i, ">")));
  }
}

TEST(GatewayTest, ATimeoutGives504AndAbortsTheCall) {
  const FakeBackend backend;
  const Program gateway = StartGateway(backend.port(), {"--timeout=1s"});
  const Stream client = gateway.Get();
  const Stream call = backend.Accept();
  call.Send("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf");
  EXPECT_THAT(client.Read(), HasCode(504));
  EXPECT_EQ(call.Read(), "");
  EXPECT_THAT(
      gateway.Get("/metrics").Read(),
      AllOf(HasSubstr("gateway_requests_total{outcome=\"timed_out\"} 1\n"),
            HasSubstr("# TYPE erelong_timer_fired_total counter\n"
                      "erelong_timer_fired_total 1\n"),
            HasSubstr("erelong_executor_queued{executor=\"loop-1\"} ")));
}

TEST(GatewayTest, AClientsDisconnectAbortsTheCall) {
  const FakeBackend backend;
  const Program gateway = StartGateway(backend.port());
  Stream client = gateway.Get();
  const Stream call = backend.Accept();
  client.Close();
  EXPECT_EQ(call.Read(), "");
}

TEST(GatewayTest, EachKindOfBackendFailureGives502) {
  const FakeBackend backend;
  const Program gateway = StartGateway(backend.port());
  const Stream client = gateway.Connect();
  for (const char* answer :
       {"", "nonsense\r\n\r\n", "HTTP/1.1 100 Continue\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf",
        "HTTP/1.1 200 OK\r\nContent-Length: 999999999\r\n\r\n",
        "HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n"}) {
    client.Get("/");
    backend.Accept().Send(answer);
    EXPECT_THAT(client.Read(), HasCode(502)) << answer;
  }
  backend.Stop();
  client.Get("/");
  EXPECT_THAT(client.Read(), HasCode(502));
}

TEST(GatewayTest, OverItsLimitItGives503AtOnce) {
  const FakeBackend backend;
  const Program gateway = StartGateway(backend.port(), {"--max_in_flight=1"});
  const Stream client = gateway.Get();
  const Stream call = backend.Accept();
  EXPECT_THAT(gateway.Get().Read(), HasCode(503));
  call.Answer(200);
  EXPECT_THAT(client.Read(), HasCode(200));
}

TEST(GatewayTest, ReusesABackendConnectionAndReplacesAStaleOne) {
  const FakeBackend backend;
  const Program gateway = StartGateway(backend.port());
  const Stream client = gateway.Get("/first");
  client.Get("/second");  // Pipelined.
  Stream call = backend.Accept();
  call.Answer(200, "one");
  EXPECT_THAT(call.Read(), StartsWith("GET /second"));
  call.Answer(404, "two");
  EXPECT_THAT(client.Read(), AllOf(HasCode(200), HasSubstr("one")));
  EXPECT_THAT(client.Read(), AllOf(HasCode(404), HasSubstr("two")));

  call.Close();
  client.Get("/third");
  backend.Accept().Answer(200);
  EXPECT_THAT(client.Read(), HasCode(200));
}

TEST(GatewayTest, ABadRequestGetsA4xxAndTheConnectionCloses) {
  const FakeBackend backend;
  const Program gateway = StartGateway(backend.port());
  const std::string big(20'000, 'x');
  const std::pair<std::string, int> cases[] = {
      {"nonsense\r\n\r\n", 400},
      {"GET / HTTP/1.1\r\nContent-Length: many\r\n\r\n", 400},
      {"DELETE / HTTP/1.1\r\n\r\n", 405},
      {"GET / HTTP/1.1\r\nContent-Length: 20000\r\n\r\n" + big, 413},
      {"GET / HTTP/1.1\r\nCookie: " + big + "\r\n\r\n", 431},
      {"GET / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;" +
           std::string(70'000, 'x'),
       400},
  };
  for (const auto& [request, code] : cases) {
    const Stream client = gateway.Connect();
    client.Send(request);
    EXPECT_THAT(client.Read(), HasCode(code));
    EXPECT_EQ(client.Read(), "");
  }
}

TEST(GatewayTest, SigtermClosesIdleConnectionsAndFinishesTheRest) {
  const FakeBackend backend;
  Program gateway = StartGateway(backend.port(), {"--grace=1h"});
  const Stream idle = gateway.Connect();
  Stream busy = gateway.Get();
  const Stream call = backend.Accept();
  gateway.Signal(SIGTERM);
  EXPECT_EQ(idle.Read(), "");
  call.Answer(200);
  EXPECT_THAT(busy.Read(), AllOf(HasCode(200), HasSubstr("Connection: close")));
  busy.Close();
  EXPECT_EQ(gateway.Wait(), 0);
}

TEST(GatewayTest, SigtermCancelsWhatOutlastsTheGrace) {
  const FakeBackend backend;
  Program gateway = StartGateway(backend.port(), {"--grace=1ms"});
  const Stream client = gateway.Get();
  const Stream call = backend.Accept();
  gateway.Signal(SIGTERM);
  EXPECT_EQ(call.Read(), "");
  EXPECT_EQ(gateway.Wait(), 0);
}

TEST(GatewayTest, WhenTheBackendIsKilledAllAreAnsweredAndNothingLeaks) {
  constexpr int kRequests = 200;
  Program backend("backend", {});
  const Program gateway = StartGateway(backend.port());
  const Stream monitor = gateway.Get("/metrics");
  monitor.Read();
  const std::ptrdiff_t descriptors = gateway.Count("fd");

  std::vector<Stream> clients;
  clients.reserve(kRequests);
  for (int i = 0; i < kRequests; ++i) {
    clients.push_back(gateway.Get("/?delay_ms=3600000"));
  }
  do {
    monitor.Get("/metrics");
  } while (!absl::StrContains(monitor.Read(), "\ngateway_in_flight 200\n"));
  backend.Signal(SIGKILL);
  backend.Wait();
  for (const Stream& client : clients) EXPECT_THAT(client.Read(), HasCode(502));

  // A leak keeps this from ending.
  clients.clear();
  while (gateway.Count("fd") > descriptors) std::this_thread::yield();
}

TEST(GatewayTest, ABadFlagIsNamed) {
  const FakeBackend taken;
  const std::pair<std::string, std::string> cases[] = {
      {"--backend_port=0", "--backend_port"},
      {"--threads=0", "--threads"},
      {"--max_in_flight=-1", "--max_in_flight"},
      {"--timeout=0", "--timeout"},
      {"--port=70000", "70000 is not a port"},
      {"--address=here", "\"here\" is not an IP address"},
      {absl::StrCat("--port=", taken.port()), "already in use"},
  };
  for (const auto& [flag, complaint] : cases) {
    Program gateway = StartGateway(taken.port(), {flag});
    ASSERT_THAT(gateway.first_line(), HasSubstr(complaint));
    EXPECT_EQ(gateway.Wait(), 1);
  }
}

}  // namespace
