#include "examples/gateway/connection.h"

#include <array>
#include <chrono>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "boost/asio/buffer.hpp"
#include "boost/beast/http.hpp"
#include "erelong/adapters/asio/use_future.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/timeout.h"

namespace gateway {
namespace {

namespace asio = ::boost::asio;
namespace http = ::boost::beast::http;
using ::erelong::Future;
using ::erelong::HasErrorCode;
using ::erelong::Try;
using ::erelong::UseFuture;

constexpr auto kPatience = std::chrono::minutes(1);
constexpr auto kLinger = std::chrono::seconds(1);
constexpr uint32_t kMaxRequestHeader = 8 << 10;
constexpr uint64_t kMaxRequestBody = 8 << 10;
constexpr uint64_t kMaxResponseBody = 8 << 20;
constexpr unsigned kHttp11 = 11;

}  // namespace

Connection::Connection(asio::ip::tcp::socket socket,
                       const erelong::AsioExecutor& loop)
    : socket_(std::move(socket)), loop_(loop) {}

Future<Request> Connection::ReadRequest() {
  http::request_parser<http::string_body> parser;
  parser.header_limit(kMaxRequestHeader);
  parser.body_limit(kMaxRequestBody);
  co_await Try(
      http::async_read(socket_, buffer_, parser, UseFuture(loop_, kPatience)));
  const auto& message = parser.get();
  if (message.method() != http::verb::get) {
    co_return absl::UnimplementedError("only GET is served");
  }
  co_return Request{
      .target = std::string(message.target()),
      .keep_alive = message.version() == kHttp11 && message.keep_alive()};
}

std::optional<Response> Connection::Rejection(const absl::Status& error) {
  const std::string body = absl::StrCat(error.message(), "\n");
  if (HasErrorCode(error, http::error::end_of_stream)) return std::nullopt;
  if (HasErrorCode(error, http::error::header_limit))
    return Response{431, body};
  if (HasErrorCode(error, http::error::body_limit)) return Response{413, body};
  if (absl::IsUnimplemented(error)) return Response{405, body};
  // Beast's other errors, all of which are about syntax.
  if (absl::IsUnknown(error)) return Response{400, body};
  return std::nullopt;
}

Future<void> Connection::WriteResponse(Response response) {
  http::response<http::string_body> message;
  message.result(response.code);
  message.keep_alive(response.keep_alive);
  message.set(http::field::content_type, response.content_type);
  if (message.result() == http::status::method_not_allowed) {
    message.set(http::field::allow, "GET");
  }
  message.body() = std::move(response.body);
  message.prepare_payload();
  co_await Try(
      http::async_write(socket_, message, UseFuture(loop_, kPatience)));
}

Future<void> Connection::WatchForHangUp() {
  char next = 0;
  co_await Try(socket_.async_receive(asio::buffer(&next, 1),
                                     asio::socket_base::message_peek,
                                     UseFuture(loop_)));
  // Another request is waiting, behind which a hang-up cannot be seen.
  co_await Try(erelong::FailAfter(erelong::Deadline::Never()));
}

// Closing a socket with unread input resets it, which can lose the response.
Future<void> Connection::Linger() {
  boost::system::error_code ignored;
  // NOLINTNEXTLINE(bugprone-unused-return-value): the read below fails too.
  socket_.shutdown(asio::socket_base::shutdown_send, ignored);
  const UseFuture until_deadline(loop_, erelong::Deadline::After(kLinger));
  std::array<char, 4096> unread;
  absl::StatusOr<size_t> read = 0;
  while (read.ok()) {
    read =
        co_await socket_.async_read_some(asio::buffer(unread), until_deadline);
  }
}

Future<Response> Connection::Get(std::string host, std::string target) {
  http::request<http::empty_body> request(http::verb::get, target, kHttp11);
  request.set(http::field::host, host);
  co_await Try(http::async_write(socket_, request, UseFuture(loop_)));

  http::response_parser<http::string_body> parser;
  parser.body_limit(kMaxResponseBody);
  co_await Try(http::async_read(socket_, buffer_, parser, UseFuture(loop_)));
  auto& message = parser.get();
  co_return Response{
      .code = message.result_int(),
      .body = std::move(message.body()),
      .content_type = std::string(message[http::field::content_type]),
      // Whatever follows, as after a 1xx, would be taken for the next response.
      .keep_alive = parser.keep_alive() && buffer_.size() == 0 &&
                    message.result_int() >= 200};
}

}  // namespace gateway
