#include "curl/curl.h"

#include <netdb.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include <atomic>
#include <cstdlib>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/blocking_counter.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "erelong/adapters/curl/client.h"
#include "erelong/executors/refusal.h"
#include "erelong/futures/future.h"
#include "erelong/futures/retry.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/adapters/http_server.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace {
std::atomic<erelong::Gate*> slow_lookup = nullptr;
}  // namespace

// Stands in for the C library's, so that no name is looked up on the network.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char*, const char*, const addrinfo*,
                           addrinfo**) {
  if (erelong::Gate* gate = slow_lookup.exchange(nullptr)) gate->Block();
  return EAI_NONAME;
}

namespace erelong {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;
using ::testing::StartsWith;
using enum absl::StatusCode;

constexpr std::string_view kEndless =
    "HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n";

MATCHER_P2(Is, code, text, "") {
  return arg.code() == code && arg.message().find(text) != arg.message().npos;
}

void Echo(Exchange& exchange) {
  exchange.Reply(200, exchange.head + exchange.body);
}

// Answers "/503" with that code, and with the request's body as its headers.
void AnswerAsAsked(Exchange& exchange) {
  exchange.Reply(std::stoi(exchange.target.substr(1)), "why", exchange.body);
}

// Writes `bytes` and closes.
HttpServer::Handler Says(std::string bytes) {
  return [bytes = std::move(bytes)](Exchange& exchange) {
    exchange.Write(bytes);
    exchange.Hangup();
  };
}

// Writes `bytes`, and then nothing more.
struct Stalling {
  explicit Stalling(std::string bytes = "")
      : server([this, bytes = std::move(bytes)](Exchange& exchange) {
          exchange.Write(bytes);
          asked.Notify();
          exchange.WaitForHangup();
          hung_up.Notify();
        }) {}

  absl::Notification asked;
  absl::Notification hung_up;
  HttpServer server;
};

std::string Gzip(std::string text) {
  z_stream stream = {};
  deflateInit2(&stream, 6, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY);
  std::string packed(text.size() / 100 + 1000, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

// Adds the rest of `body` to `text`, and tells how it ended.
absl::Status ReadAll(Stream<std::string>& body, std::string& text) {
  while (true) {
    const auto piece = body.Next().BlockingGet();
    if (!piece.ok() || !piece->has_value()) return piece.status();
    EXPECT_NE(**piece, "");
    text += **piece;
  }
}

class CurlTest : public CheckedTest {
 protected:
  static void ForgetProxies() {
    for (const char* name :
         {"http_proxy", "https_proxy", "all_proxy", "no_proxy", "HTTP_PROXY",
          "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}) {
      unsetenv(name);
    }
  }
  static void SetUpTestSuite() { ForgetProxies(); }

  static HttpClientOptions Direct(std::string ca_file = "") {
    return {.ca_file = std::move(ca_file), .proxy = ""};
  }

  absl::StatusOr<HttpResponse> Fetch(HttpRequest request) {
    return client_->Fetch(std::move(request)).BlockingGet();
  }
  std::string Body(HttpRequest request) {
    const absl::StatusOr<HttpResponse> response = Fetch(std::move(request));
    EXPECT_EQ(response.status(), absl::OkStatus());
    return response.ok() ? response->body : "";
  }
  absl::Status Error(HttpRequest request) {
    return Fetch(std::move(request)).status();
  }
  HttpStream Open(HttpRequest request) {
    return client_->Open(std::move(request)).BlockingGet().value();
  }

  // Runs `fn` on the client's thread, in an inline stage.
  absl::Status OnItsThread(const std::function<absl::Status()>& fn) {
    absl::Notification attached;
    const HttpServer server([&](Exchange& exchange) {
      attached.WaitForNotification();
      Echo(exchange);
    });
    Future<void> done =
        client_->Fetch({.url = server.Url()}).Then(Inline(), [&](HttpResponse) {
          return fn();
        });
    attached.Notify();
    return done.BlockingGet();
  }

  HttpServer echo_{Echo};
  std::optional<HttpClient> client_{std::in_place, Direct()};
};

TEST_F(CurlTest, AResponseHasItsCodeHeadersAndBody) {
  const HttpServer server(
      Says("HTTP/1.1 103 Early\r\nLink: x\r\n\r\n"
           "HTTP/1.1 201 Made\r\nA:  1 \r\nB: 2\r\n\t3\r\na:\r\n"
           "Transfer-Encoding: chunked\r\n\r\n"
           "2\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: x\r\n\r\n"));
  const HttpResponse response = Fetch({.url = server.Url()}).value();
  EXPECT_EQ(response.code, 201);
  EXPECT_THAT(response.headers,
              ElementsAre(Pair("A", "1"), Pair("B", "2 3"), Pair("a", ""),
                          Pair("Transfer-Encoding", "chunked")));
  EXPECT_EQ(FindHeader(response.headers, "a"), "1");
  EXPECT_EQ(FindHeader(response.headers, "Link"), std::nullopt);
  EXPECT_EQ(response.body, "hello");
  EXPECT_EQ(response.url, server.Url());
}

TEST_F(CurlTest, CallsShareAConnectionAndNothingElse) {
  const std::string binary = std::string(2 << 20, '\0') + "end";
  const std::string put = Body({.url = echo_.Url().insert(7, "ada:pw@"),
                                .method = "PUT",
                                .headers = {{"X-Key", "k"}, {"Empty", " "}},
                                .body = binary});
  EXPECT_TRUE(put.ends_with(binary));
  EXPECT_THAT(put.substr(0, 500),
              AllOf(StartsWith("PUT / "), HasSubstr("\r\nX-Key: k\r\n"),
                    HasSubstr("\r\nEmpty:\r\n"), HasSubstr("Authorization"),
                    Not(HasSubstr("Content-Type")), Not(HasSubstr("Expect"))));
  EXPECT_EQ(Body({.url = echo_.Url(), .method = "HEAD"}), "");
  EXPECT_THAT(Body({.url = echo_.Url(), .method = "POST"}),
              AllOf(StartsWith("POST / "), HasSubstr("Content-Length: 0")));
  EXPECT_THAT(Body({.url = echo_.Url(), .method = "DELETE"}),
              StartsWith("DELETE / "));
  EXPECT_THAT(Body({.url = echo_.Url("/a?b")}),
              AllOf(StartsWith("GET /a?b "), Not(HasSubstr("X-Key")),
                    Not(HasSubstr("Authorization")), Not(HasSubstr("Length"))));
  EXPECT_EQ(echo_.connections(), 1);
}

TEST_F(CurlTest, CallsAreInFlightTogetherAndKeepTheirConnections) {
  static constexpr int kCalls = 50;
  std::atomic<int> arrived = 0;
  absl::Notification all_arrived[2];
  const HttpServer server([&](Exchange& exchange) {
    const int number = arrived++;
    if (number % kCalls == kCalls - 1) all_arrived[number / kCalls].Notify();
    all_arrived[number / kCalls].WaitForNotification();
    exchange.Reply(200, exchange.target);
  });
  for (int wave = 0; wave < 2; ++wave) {
    std::vector<Future<HttpResponse>> calls(kCalls);
    for (int i = 0; i < kCalls; ++i) {
      calls[i] = client_->Fetch({.url = server.Url(absl::StrCat("/", i))});
    }
    for (int i = 0; i < kCalls; ++i) {
      EXPECT_EQ(calls[i].BlockingGet().value().body, absl::StrCat("/", i));
    }
  }
  EXPECT_EQ(server.connections(), kCalls);
}

TEST_F(CurlTest, ABadRequestIsRefusedWithItsCauseAndNotSent) {
  using std::string_literals::operator""s;
  const std::string url = echo_.Url();
  const std::pair<HttpRequest, const char*> cases[] = {
      {{.url = "file://" + testing::TempDir()}, "http:// or https://"},
      {{.url = "gopher" + url.substr(4)}, "http:// or https://"},
      {{.url = url.substr(7)}, "http:// or https://"},
      {{.url = url + "a\r\nB: c"}, "control character"},
      {{.url = url + "a\0b"s}, "control character"},
      {{.url = "http://127.0.0.1:secret/"}, "malformed"},
      {{.url = url, .method = "GET /x"}, "method"},
      {{.url = url, .method = ""}, "method"},
      {{.url = url, .body = "secret"}, "takes a body"},
      {{.url = url, .headers = {{"A", "secret\r\nB: c"}}}, "line break"},
      {{.url = url, .headers = {{"A", "secret\n"}}}, "line break"},
      {{.url = url, .headers = {{"A", "secret\0"s}}}, "control character"},
      {{.url = url, .headers = {{"A\r\nB", "secret"}}}, "not a token"},
      {{.url = url, .headers = {{"A\0"s, "secret"}}}, "not a token"},
      {{.url = url, .headers = {{"content-length", "1"}}}, "from the body"},
      {{.url = url, .max_body_bytes = -1}, "max_body_bytes"},
      {{.url = url, .max_redirects = -1}, "max_redirects"},
  };
  for (const auto& [request, cause] : cases) {
    const absl::Status error = Error(request);
    EXPECT_THAT(error, Is(kInvalidArgument, cause));
    EXPECT_THAT(error.message(), Not(HasSubstr("secret")));
  }
  EXPECT_EQ(echo_.connections(), 0);
}

TEST_F(CurlTest, ABadOptionFailsEveryCall) {
  client_.emplace(HttpClientOptions{.max_idle_connections = 0});
  EXPECT_THAT(client_->status(), Is(kInvalidArgument, "max_idle_connections"));
  EXPECT_EQ(Error({.url = echo_.Url()}), client_->status());
}

TEST_F(CurlTest, ConfigureSetsOptionsOrFailsTheCall) {
  HttpClientOptions options = Direct();
  options.configure = [calls = 0](CURL* easy) mutable {
    return ++calls == 1 ? CURLE_NOT_BUILT_IN
                        : curl_easy_setopt(easy, CURLOPT_USERAGENT, "me");
  };
  client_.emplace(options);
  EXPECT_THAT(Error({.url = echo_.Url()}), Is(kUnimplemented, "configure"));
  EXPECT_THAT(Body({.url = echo_.Url()}), HasSubstr("User-Agent: me"));
}

TEST_F(CurlTest, AResponsesCodeBecomesAStatus) {
  const HttpServer server(AnswerAsAsked);
  const std::pair<int, absl::StatusCode> cases[] = {
      {300, kFailedPrecondition}, {400, kInvalidArgument},
      {401, kUnauthenticated},    {403, kPermissionDenied},
      {404, kNotFound},           {409, kAborted},
      {418, kFailedPrecondition}, {429, kUnavailable},
      {500, kInternal},           {501, kUnimplemented},
      {502, kUnavailable},        {503, kUnavailable}};
  for (const auto& [http, code] : cases) {
    const std::string url = server.Url(absl::StrCat("/", http));
    const absl::Status error =
        Error({.url = (url + "?secret").insert(7, "ada:secret@")});
    EXPECT_THAT(error, Is(code, absl::StrCat("GET ", url, ": ")));
    EXPECT_THAT(error.ToString(), Not(HasSubstr("secret")));
    EXPECT_EQ(HttpCodeOf(error), http);
    EXPECT_EQ(HttpErrorBody(error), "why");
    EXPECT_EQ(Fetch({.url = url, .accept_any_code = true}).value().code, http);
  }
  EXPECT_EQ(server.connections(), 1);
  EXPECT_EQ(HttpCodeOf(Boom()), std::nullopt);
}

TEST_F(CurlTest, AHugeErrorPageGivesItsCodeAndItsBeginning) {
  const HttpServer server([](Exchange& exchange) {
    exchange.Write("HTTP/1.1 503 Busy\r\n\r\n");
    while (exchange.Write(std::string(1000, 'x'))) continue;
  });
  const absl::Status error = Error({.url = server.Url()});
  EXPECT_THAT(error, Is(kUnavailable, "503"));
  EXPECT_EQ(HttpErrorBody(error), std::string(4096, 'x'));
}

TEST_F(CurlTest, RetryAfterIsSecondsOrADateOnTheServersClock) {
  const HttpServer server(AnswerAsAsked);
  const auto wait = [&](std::string_view path, const std::string& value,
                        const char* method = "PUT") {
    return HttpRetryAfter(
        Error({.url = server.Url(path),
               .method = method,
               .body = "Date: Sun, 06 Nov 1994 08:00:00 GMT\r\nRetry-After: " +
                       value + "\r\n"}));
  };
  EXPECT_EQ(wait("/503", "5"), absl::Seconds(5));
  EXPECT_EQ(wait("/429", "0", "POST"), absl::ZeroDuration());
  EXPECT_EQ(wait("/503", "Sun, 06 Nov 1994 08:02:00 GMT"), absl::Minutes(2));
  EXPECT_EQ(wait("/503", "Sun, 06 Nov 1994 07:00:00 GMT"), absl::Seconds(0));
  EXPECT_GT(wait("/503", std::string(30, '9')), absl::Hours(100'000));
  EXPECT_EQ(wait("/503", "soon"), std::nullopt);
  EXPECT_EQ(wait("/503", "-5"), std::nullopt);
  EXPECT_EQ(wait("/404", "5"), std::nullopt);
  EXPECT_EQ(wait("/502", "5", "POST"), std::nullopt);
}

TEST_F(CurlTest, RetryTriesAgainUnlessTheServerAsksForMoreTimeThanIsLeft) {
  const HttpServer server(AnswerAsAsked);
  const auto retry = [&](const std::string& seconds) {
    const HttpRequest request = {.url = server.Url("/503"),
                                 .method = "POST",
                                 .body = "Retry-After: " + seconds + "\r\n"};
    return WithDeadline(absl::Hours(1),
                        [&] {
                          return Retry(Inline(),
                                       {.initial_backoff = absl::ZeroDuration(),
                                        .retry_after = HttpRetryAfter},
                                       [&] { return client_->Fetch(request); });
                        })
        .BlockingGet()
        .status();
  };
  EXPECT_EQ(HttpCodeOf(retry("0")), 503);
  EXPECT_EQ(server.requests(), 3);
  EXPECT_EQ(HttpCodeOf(retry("7200")), 503);
  EXPECT_EQ(server.requests(), 4);
}

TEST_F(CurlTest, ABrokenReplyIsWorthRepeatingOnlyIfThatIsSafe) {
  for (const char* reply : {"", "HTTP/1.1 200 OK\r\nA: b\r\n",
                            "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf",
                            "HTTP/1.1 504 Late\r\nConnection: close\r\n\r\n"}) {
    SCOPED_TRACE(reply);
    const HttpServer server(Says(reply));
    HttpRequest request = {.url = server.Url()};
    EXPECT_THAT(Error(request), Is(kUnavailable, server.Url()));
    request.method = "POST";
    EXPECT_THAT(Error(request), Is(kUnknown, "may have taken effect"));
    request.idempotent = true;
    EXPECT_THAT(Error(request), Is(kUnavailable, server.Url()));
  }
}

TEST_F(CurlTest, APostThatNeverLeftIsWorthRepeating) {
  const Port closed;
  EXPECT_THAT(Error({.url = "http://" + closed.address(), .method = "POST"}),
              Is(kUnavailable, "libcurl error 7"));
  // The handshake fails, since the server speaks only a TLS that is too old.
  const Certificate certificate("IP:127.0.0.1");
  SSL_CTX_set_max_proto_version(certificate.context(), TLS1_1_VERSION);
  const HttpServer server(Echo, &certificate);
  client_.emplace(Direct(certificate.file()));
  EXPECT_THAT(Error({.url = server.Url(), .method = "POST"}),
              Is(kUnavailable, "libcurl error 35"));
}

TEST_F(CurlTest, OnlyAnIdempotentRequestIsResentWhenAnOldConnectionCloses) {
  std::atomic<int> doomed = 0;
  const HttpServer server([&](Exchange& exchange) {
    if (exchange.target == "/") return Echo(exchange);
    ++doomed;
    exchange.Hangup();
  });
  Body({.url = server.Url()});
  EXPECT_THAT(Error({.url = server.Url("/x"), .method = "POST"}),
              Is(kUnknown, "may have taken effect"));
  EXPECT_EQ(doomed.exchange(0), 1);
  Body({.url = server.Url()});
  EXPECT_EQ(Error({.url = server.Url("/x")}).code(), kUnavailable);
  EXPECT_EQ(doomed, 2);
}

TEST_F(CurlTest, AReplyThatIsNotHttpOrHasEndlessHeadersIsAnError) {
  const HttpServer other(Says("SSH-2.0-Test\r\n"));
  EXPECT_EQ(Error({.url = other.Url()}).code(), kDataLoss);
  const HttpServer endless([](Exchange& exchange) {
    exchange.Write("HTTP/1.1 200 OK\r\n");
    while (exchange.Write("A: " + std::string(1000, 'b') + "\r\n")) continue;
  });
  EXPECT_THAT(Error({.url = endless.Url()}), Is(kResourceExhausted, "headers"));
}

TEST_F(CurlTest, TheSizeLimitCountsDecompressedBytes) {
  const std::string bomb = Gzip(std::string((16 << 20) + 1, 'a'));
  const HttpServer server([&](Exchange& exchange) {
    exchange.Reply(200, bomb, "Content-Encoding: gzip\r\n");
  });
  HttpRequest request = {.url = server.Url()};
  EXPECT_THAT(Error(request), Is(kResourceExhausted, "max_body_bytes"));
  HttpStream stream = Open(request);
  std::string text;
  EXPECT_THAT(ReadAll(stream.body, text),
              Is(kResourceExhausted, "max_body_bytes"));
  ++request.max_body_bytes;
  EXPECT_EQ(std::ssize(Body(request)), request.max_body_bytes);
  request.headers = {{"Accept-Encoding", "gzip"}};
  EXPECT_TRUE(Body(request) == bomb);
}

TEST_F(CurlTest, ConfiguredCredentialsStayWithinTheOriginOfEachCall) {
  HttpClientOptions options = Direct();
  options.configure = [](CURL* easy) {
    const CURLcode result = curl_easy_setopt(easy, CURLOPT_USERPWD, "ada:pw");
    return result != CURLE_OK
               ? result
               : curl_easy_setopt(easy, CURLOPT_COOKIE, "key=secret");
  };
  client_.emplace(std::move(options));
  const HttpServer server([&](Exchange& exchange) {
    exchange.Reply(302, "moved",
                   absl::StrCat("Location: ", echo_.Url(), "\r\n"));
  });
  EXPECT_THAT(Body({.url = server.Url()}),
              AllOf(HasSubstr("Host"), Not(HasSubstr("secret")),
                    Not(HasSubstr("Authorization"))));
  EXPECT_THAT(Body({.url = echo_.Url()}),
              AllOf(HasSubstr("secret"), HasSubstr("Authorization")));
}

TEST_F(CurlTest, ARedirectKeepsHeadersOnlyWithinItsOrigin) {
  const HttpServer server([&](Exchange& exchange) {
    if (exchange.target == "/a/here") return Echo(exchange);
    exchange.Reply(
        302, "moved",
        absl::StrCat("Location: ",
                     exchange.target == "/a/near" ? "here"
                     : exchange.target == "/far"  ? echo_.Url()
                                                  : echo_.Url().substr(5),
                     "\r\n"));
  });
  HttpRequest request = {
      .url = server.Url("/a/near"),
      .headers = {
          {"X-Api-Key", "secret"}, {"Cookie", "secret"}, {"Accept", "text/x"}}};
  const HttpResponse near = Fetch(request).value();
  EXPECT_THAT(near.body, HasSubstr("X-Api-Key: secret"));
  EXPECT_EQ(near.url, server.Url("/a/here"));
  for (const char* path : {"/far", "/far-with-no-scheme"}) {
    request.url = server.Url(path).insert(7, "ada:pw@");
    EXPECT_THAT(Body(request),
                AllOf(HasSubstr("Accept: text/x"), Not(HasSubstr("secret")),
                      Not(HasSubstr("Authorization"))));
  }
}

TEST_F(CurlTest, ARedirectsCodeDecidesWhetherAPostStaysOne) {
  const HttpServer server(AnswerAsAsked);
  const auto post = [&](std::string_view path, const std::string& to) {
    return HttpRequest{.url = server.Url(path),
                       .method = "POST",
                       .body = "Location: " + to + "\r\n"};
  };
  for (const char* path : {"/301", "/302", "/303"}) {
    EXPECT_THAT(Body(post(path, echo_.Url())),
                AllOf(StartsWith("GET "), Not(HasSubstr("Location"))));
  }
  for (const char* path : {"/307", "/308"}) {
    EXPECT_THAT(Body(post(path, echo_.Url())),
                AllOf(StartsWith("POST "), HasSubstr("Location")));
  }
  // The POST has been handled, so it must not be repeated for the GET's sake.
  EXPECT_THAT(Error(post("/303", "/503")), Is(kUnknown, "taken effect"));
}

TEST_F(CurlTest, RedirectsAreCountedAndLeadOnlyToHttp) {
  const HttpServer server(AnswerAsAsked);
  HttpRequest request = {
      .url = server.Url("/307"), .method = "PUT", .body = "Location: /307\r\n"};
  EXPECT_THAT(Error(request), Is(kFailedPrecondition, "max_redirects"));
  EXPECT_EQ(server.requests(), 6);
  for (const std::string& to :
       {"file://" + testing::TempDir(), "gopher" + echo_.Url().substr(4)}) {
    request.body = "Location: " + to + "\r\n";
    EXPECT_THAT(Error(request), Is(kFailedPrecondition, "other than an HTTP"));
  }
  request.max_redirects = 0;
  EXPECT_EQ(HttpCodeOf(Error(request)), 307);
  EXPECT_EQ(echo_.connections(), 0);
}

TEST_F(CurlTest, TlsNeedsATrustedCertificateForTheRightHost) {
  const Certificate right("IP:127.0.0.1");
  const Certificate misnamed("DNS:other.test");
  const HttpServer server(Echo, &right);
  const HttpServer impostor(Echo, &misnamed);
  const auto unverified = Is(kFailedPrecondition, "libcurl error 60");
  EXPECT_THAT(Error({.url = server.Url()}), unverified);
  client_.emplace(Direct(misnamed.file()));
  EXPECT_THAT(Error({.url = server.Url()}), unverified);
  EXPECT_THAT(Error({.url = impostor.Url()}), unverified);
  client_.emplace(Direct(right.file() + ".missing"));
  EXPECT_THAT(Error({.url = server.Url()}), Is(kFailedPrecondition, "missing"));
  EXPECT_EQ(server.requests() + impostor.requests(), 0);

  client_.emplace(Direct(right.file()));
  const HttpServer trusted(Echo, &right);
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(Body({.url = trusted.Url()}), StartsWith("GET / "));
  }
  EXPECT_EQ(trusted.connections(), 1);
}

TEST_F(CurlTest, ARedirectCannotLeaveTls) {
  const Certificate certificate("IP:127.0.0.1");
  const HttpServer server(AnswerAsAsked, &certificate);
  client_.emplace(Direct(certificate.file()));
  EXPECT_THAT(Error({.url = server.Url("/307"),
                     .method = "PUT",
                     .body = "Location: " + echo_.Url() + "\r\n"}),
              Is(kFailedPrecondition, "from HTTPS to HTTP"));
  EXPECT_EQ(echo_.connections(), 0);
}

TEST_F(CurlTest, TheEnvironmentsProxyCountsOnlyIfTheOptionIsNotSet) {
  client_.reset();
  const HttpServer proxy(
      [](Exchange& exchange) { exchange.Reply(200, "via the proxy"); });
  setenv("http_proxy", proxy.Url().c_str(), 1);
  client_.emplace(Direct());
  EXPECT_THAT(Body({.url = echo_.Url()}), StartsWith("GET / "));
  client_.emplace();
  EXPECT_EQ(Body({.url = echo_.Url()}), "via the proxy");
  client_.reset();
  ForgetProxies();
  client_.emplace(HttpClientOptions{.proxy = proxy.Url()});
  EXPECT_EQ(Body({.url = echo_.Url()}), "via the proxy");
}

TEST_F(CurlTest, CancellingOrDroppingTheFutureAbortsTheTransfer) {
  Stalling cancelled;
  Future<HttpResponse> call = client_->Fetch({.url = cancelled.server.Url()});
  cancelled.asked.WaitForNotification();
  call.Cancel(Boom());
  EXPECT_EQ(call.BlockingGet().status(), Boom());
  cancelled.hung_up.WaitForNotification();

  Stalling dropped((std::string(kEndless)));
  call = client_->Fetch({.url = dropped.server.Url()});
  dropped.asked.WaitForNotification();
  call = {};
  dropped.hung_up.WaitForNotification();
}

TEST_F(CurlTest, ADeadlineAbortsEvenACallThatHasOutlivedItsRequest) {
  ManualClock clock;
  Stalling stalling;
  auto [promise, heard] = MakePromise<void>();
  const auto start = [&, promise = promise] {
    client_->Fetch({.url = stalling.server.Url()})
        .Finally(Inline(), [promise](absl::StatusOr<HttpResponse> response) {
          promise.Set(response.status());
        });
  };
  EXPECT_EQ(WithTimer(clock.timer(),
                      [&] { return WithDeadline(absl::Seconds(1), start); })
                .BlockingGet(),
            absl::OkStatus());
  stalling.asked.WaitForNotification();
  clock.Advance(absl::Seconds(1));
  EXPECT_EQ(heard.BlockingGet().code(), kDeadlineExceeded);
  stalling.hung_up.WaitForNotification();
}

TEST_F(CurlTest, ACallThatIsLateOrCancelledAlreadyIsNotSent) {
  ManualClock clock;
  Scope scope;
  const auto fetch = [&] { return client_->Fetch({.url = echo_.Url()}); };
  const auto late = [&] {
    clock.Advance(absl::Seconds(1));
    return fetch();
  };
  const auto cancelled = [&] {
    scope.Cancel();
    return fetch();
  };
  EXPECT_EQ(WithTimer(clock.timer(),
                      [&] { return WithDeadline(absl::Seconds(1), late); })
                .BlockingGet()
                .status()
                .code(),
            kDeadlineExceeded);
  EXPECT_EQ(scope.Run(cancelled).BlockingGet().status().code(), kCancelled);
  EXPECT_EQ(scope.Join().BlockingGet(), absl::OkStatus());
  Body({.url = echo_.Url()});
  EXPECT_EQ(echo_.requests(), 1);
  EXPECT_EQ(echo_.connections(), 1);
}

TEST_F(CurlTest, CancellingDuringASlowLookupHoldsUpNoOtherCall) {
  if (curl_version_info(CURLVERSION_NOW)->ares != nullptr) {
    GTEST_SKIP() << "this libcurl would not use the test's getaddrinfo()";
  }
  Gate lookup;
  slow_lookup = &lookup;
  Future<HttpResponse> slow = client_->Fetch({.url = "http://slow.invalid/"});
  lookup.WaitUntilReached();
  slow.Cancel(Boom());
  EXPECT_EQ(slow.BlockingGet().status(), Boom());
  EXPECT_THAT(Body({.url = echo_.Url()}), StartsWith("GET / "));
  lookup.Open();
  EXPECT_THAT(Error({.url = "http://none.invalid/", .method = "POST"}),
              Is(kUnavailable, "none.invalid"));
  client_.reset();
}

TEST_F(CurlTest, AStageMayNotBlockTheClientsThread) {
  EXPECT_THAT(OnItsThread([&] { return Error({.url = echo_.Url()}); }),
              Is(kFailedPrecondition, "HttpClient"));
  EXPECT_EQ(unhandled_.Take().size(), 1u);
}

TEST_F(CurlTest, DestroyingTheClientDoesNotCallASentPostSafeToRepeat) {
  Stalling stalling;
  Future<HttpResponse> call =
      client_->Fetch({.url = stalling.server.Url(), .method = "POST"});
  stalling.asked.WaitForNotification();
  client_.reset();
  EXPECT_THAT(call.BlockingGet().status(),
              Is(kUnknown, "may have taken effect"));
}

TEST_F(CurlTest, DestroyingTheClientRefusesItsCallsFromAnyThread) {
  for (const bool on_its_thread : {false, true}) {
    client_.emplace(Direct());
    Stalling whole;
    Stalling streamed(absl::StrCat(kEndless, "some"));
    Future<HttpResponse> call = client_->Fetch({.url = whole.server.Url()});
    HttpStream stream = Open({.url = streamed.server.Url()});
    whole.asked.WaitForNotification();
    const auto destroy = [&] {
      client_.reset();
      return absl::OkStatus();
    };
    EXPECT_EQ(on_its_thread ? OnItsThread(destroy) : destroy(),
              absl::OkStatus());
    EXPECT_TRUE(IsRefusal(call.BlockingGet().status()));
    std::string text;
    EXPECT_TRUE(IsRefusal(ReadAll(stream.body, text)));
    EXPECT_EQ(text, "some");
    whole.hung_up.WaitForNotification();
    streamed.hung_up.WaitForNotification();
  }
}

TEST_F(CurlTest, ACallMadeWhileTheClientIsBeingDestroyedIsRefused) {
  const Stalling stalling;
  Future<HttpResponse> call =
      client_->Fetch({.url = stalling.server.Url()})
          .Recover(Inline(), [this, client = &*client_](absl::Status) {
            return client->Fetch({.url = echo_.Url()});
          });
  client_.reset();
  EXPECT_TRUE(IsRefusal(call.BlockingGet().status()));
}

TEST_F(CurlTest, AChildProcessCannotUseTheClientButMayDestroyIt) {
  Body(
      {.url = echo_.Url()});  // So that the threads have started, and are idle.
  const pid_t child = fork();
  if (child == 0) {
    const absl::Status error = Error({.url = echo_.Url()});
    client_.reset();
    _exit(absl::IsFailedPrecondition(error) ? 0 : 1);
  }
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST_F(CurlTest, AStreamGivesItsHeadFirstAndEachPieceAsItComes) {
  absl::Notification opened;
  absl::Notification read;
  const HttpServer server([&](Exchange& exchange) {
    exchange.Write("HTTP/1.1 200 OK\r\nA: b\r\nContent-Length: 3\r\n\r\n");
    opened.WaitForNotification();
    exchange.Write("x");
    read.WaitForNotification();
    exchange.Write("yz");
  });
  HttpStream stream = Open({.url = server.Url()});
  EXPECT_EQ(stream.code, 200);
  EXPECT_EQ(FindHeader(stream.headers, "A"), "b");
  Future<std::optional<std::string>> given_up = stream.body.Next();
  given_up.Cancel();
  EXPECT_EQ(given_up.BlockingGet().status().code(), kCancelled);
  opened.Notify();
  EXPECT_EQ(stream.body.Next().BlockingGet().value(), "x");
  read.Notify();
  std::string rest;
  EXPECT_EQ(ReadAll(stream.body, rest), absl::OkStatus());
  EXPECT_EQ(rest, "yz");
}

TEST_F(CurlTest, AStreamFailsAtOnceForItsCodeAndLaterForItsBody) {
  const HttpServer missing(AnswerAsAsked);
  EXPECT_THAT(
      client_->Open({.url = missing.Url("/404")}).BlockingGet().status(),
      Is(kNotFound, "404"));
  const HttpServer cut(Says(absl::StrCat(kEndless, "half")));
  HttpStream stream = Open({.url = cut.Url()});
  std::string text;
  EXPECT_THAT(ReadAll(stream.body, text), Is(kUnavailable, cut.Url()));
  EXPECT_EQ(text, "half");
}

TEST_F(CurlTest, AStreamThatIsNotReadPausesOnlyItself) {
  std::string sent(16 << 20, '\0');
  std::minstd_rand random(1);
  for (size_t i = 0; i < sent.size(); i += 100) sent[i] = random() % 100;
  const Certificate certificate("IP:127.0.0.1");
  client_.emplace(Direct(certificate.file()));
  for (const Certificate* tls : {&certificate, decltype(&certificate){}}) {
    const HttpServer server(
        [&](Exchange& exchange) { exchange.Reply(200, sent); }, tls);
    HttpStream stream = Open({.url = server.Url()});
    std::string text;
    for (int pause = 0; pause < 2; ++pause) {
      // With each of these, the loop could read more of the stream.
      for (int i = 0; i < 100; ++i) Body({.url = echo_.Url()});
      const std::string piece = *stream.body.Next().BlockingGet().value();
      EXPECT_LT(piece.size(), 4u << 20);  // libcurl 7.88 reads 1.6 MB at once.
      text += piece;
    }
    EXPECT_EQ(ReadAll(stream.body, text), absl::OkStatus());
    EXPECT_TRUE(text == sent);
  }
}

TEST_F(CurlTest, ManyStreamsThatAreReadyAtOnceEachPauseInTime) {
  const HttpServer server([](Exchange& exchange) {
    const std::string more(64 << 10, 'x');
    exchange.Write(kEndless);
    while (exchange.Write(more)) continue;
  });
  std::vector<Future<HttpStream>> opening(20);
  for (Future<HttpStream>& stream : opening) {
    stream = client_->Open({.url = server.Url()});
  }
  for (int i = 0; i < 100; ++i) Body({.url = echo_.Url()});
  for (Future<HttpStream>& stream : opening) {
    Stream<std::string> body = stream.BlockingGet().value().body;
    EXPECT_LT(body.Next().BlockingGet().value()->size(), 4u << 20);
  }
}

TEST_F(CurlTest, AStreamWithNoLimitStillCannotBeFloodedByCompression) {
  const std::string bomb = Gzip(Gzip(std::string(65 << 20, 'a')));
  const HttpServer server([&](Exchange& exchange) {
    exchange.Reply(200, bomb, "Content-Encoding: gzip, gzip\r\n");
  });
  HttpStream stream =
      Open({.url = server.Url(), .max_body_bytes = kNoBodyLimit});
  std::string text;
  EXPECT_THAT(ReadAll(stream.body, text), Is(kResourceExhausted, "64 MiB"));
}

TEST_F(CurlTest, LeavingAStreamAbortsItsTransfer) {
  Stalling silent((std::string(kEndless)));
  Open({.url = silent.server.Url()});
  silent.hung_up.WaitForNotification();

  Stalling paused(absl::StrCat(kEndless, std::string(300 << 10, 'x')));
  Future<HttpStream> untaken = client_->Open({.url = paused.server.Url()});
  for (int i = 0; i < 50 || !untaken.ready(); ++i) Body({.url = echo_.Url()});
  untaken = {};
  paused.hung_up.WaitForNotification();

  Stalling consumed((std::string(kEndless)));
  Future<void> reading = Open({.url = consumed.server.Url()})
                             .body.ForEach(Inline(), [](std::string) {});
  reading.Cancel(Boom());
  EXPECT_EQ(reading.BlockingGet(), Boom());
  consumed.hung_up.WaitForNotification();
  EXPECT_THAT(Body({.url = echo_.Url()}), StartsWith("GET / "));
}

TEST_F(CurlTest, RepliesCancelsAndDestructionRaceAndEachCallGetsItsOwnAnswer) {
  const auto run = [&](int seed, absl::BlockingCounter& started) {
    std::minstd_rand random(seed);
    std::vector<Future<HttpResponse>> calls(20);
    std::vector<Future<HttpStream>> streams(calls.size());
    const auto path = [&](size_t i) { return absl::StrCat("/", seed, "/", i); };
    for (size_t i = 0; i < calls.size(); ++i) {
      calls[i] = client_->Fetch({.url = echo_.Url(path(i))});
      streams[i] = client_->Open({.url = echo_.Url(path(i))});
      if (random() % 4 == 0) Body({.url = echo_.Url()});
      calls[random() % (i + 1)].Cancel(Boom());
    }
    started.DecrementCount();
    for (size_t i = 0; i < calls.size(); ++i) {
      const auto check = [&](const absl::Status& end, const std::string& text) {
        if (end == Boom() || IsRefusal(end)) return;
        EXPECT_THAT(text, StartsWith("GET " + path(i) + " ")) << end;
      };
      const absl::StatusOr<HttpResponse> whole = calls[i].BlockingGet();
      check(whole.status(), whole.ok() ? whole->body : "");
      if (random() % 2 == 0) streams[i].Cancel(Boom());
      absl::StatusOr<HttpStream> stream = streams[i].BlockingGet();
      std::string text;
      check(stream.ok() ? ReadAll(stream->body, text) : stream.status(), text);
    }
  };
  for (int round = 0; round < 10; ++round) {
    client_.emplace(Direct());
    absl::BlockingCounter started(2);
    std::thread first([&] { run(2 * round + 1, started); });
    std::thread second([&] { run(2 * round + 2, started); });
    started.Wait();
    client_.reset();
    first.join();
    second.join();
  }
}

}  // namespace
}  // namespace erelong
