#include "erelong/adapters/curl/internal/transfer.h"

#include <fcntl.h>

#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "erelong/adapters/curl/internal/errors.h"
#include "erelong/adapters/curl/internal/rules.h"
#include "erelong/adapters/curl/internal/url.h"

namespace erelong::curl_internal {
namespace {

// How much of an unwanted body is read, so as to keep its connection.
constexpr int64_t kDrainBytes = 64 << 10;

Transfer& From(void* self) { return *static_cast<Transfer*>(self); }

bool IsSuccess(int code) { return code < 300 || code == 304; }

// With these codes a server says that it has not acted on the request.
bool IsRejection(int code) { return code == 408 || code == 429 || code == 503; }

}  // namespace

Transfer::Transfer(std::shared_ptr<Mailbox> mailbox, HttpRequest request)
    : mailbox_(std::move(mailbox)), request_(std::move(request)) {}

void Transfer::Abort(absl::Status reason) {
  if (!aborted_.exchange(true, std::memory_order_relaxed)) Notify();
  Fail(std::move(reason));
}

void Transfer::CutShort(const absl::Status& reason) {
  Abort(Explained(reason, hop_.sent));
}

Transfer* Transfer::Of(CURL* easy) {
  char* self = nullptr;
  curl_easy_getinfo(easy, CURLINFO_PRIVATE, &self);
  return reinterpret_cast<Transfer*>(self);
}

absl::Status Transfer::Attach(CURL* easy) {
  absl::StatusOr<HeaderList> headers = SetRequest(easy, request_);
  if (!headers.ok()) return headers.status();
  hop_.headers = *std::move(headers);
  detail_[0] = '\0';
  void* const self = this;
  Setter set(easy);
  set(CURLOPT_PRIVATE, self);
  set(CURLOPT_ERRORBUFFER, detail_);
  set(CURLOPT_RESOLVER_START_FUNCTION, OnResolve);
  set(CURLOPT_RESOLVER_START_DATA, self);
  set(CURLOPT_SOCKOPTFUNCTION, OnSocket);
  set(CURLOPT_SOCKOPTDATA, self);
  set(CURLOPT_PREREQFUNCTION, OnConnected);
  set(CURLOPT_PREREQDATA, self);
  set(CURLOPT_HEADERFUNCTION, OnLine);
  set(CURLOPT_HEADERDATA, self);
  set(CURLOPT_WRITEFUNCTION, OnBytes);
  set(CURLOPT_WRITEDATA, self);
  if (has_left_origin_) {
    for (const CURLoption credential :
         {CURLOPT_USERNAME, CURLOPT_PASSWORD, CURLOPT_XOAUTH2_BEARER,
          CURLOPT_COOKIE}) {
      set(credential, static_cast<const char*>(nullptr));
    }
  }
  return set.status();
}

// An idle handle calls none of the callbacks, but may be asked for these.
void Transfer::Detach(CURL* easy) {
  Setter set(easy);
  set(CURLOPT_PRIVATE, static_cast<void*>(nullptr));
  set(CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));
  set(CURLOPT_HTTPHEADER, static_cast<curl_slist*>(nullptr));
  hop_.headers.reset();
}

int Transfer::OnResolve(void*, void*, void* self) noexcept {
  From(self).hop_.resolving = true;
  return From(self).aborted() ? 1 : 0;
}

int Transfer::OnSocket(void* self, curl_socket_t socket,
                       curlsocktype) noexcept {
  From(self).hop_.resolving = false;
  // Or a child process would keep the connection of an aborted call open.
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  return From(self).aborted() ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

int Transfer::OnConnected(void* self, char*, char*, int, int) noexcept {
  Transfer& transfer = From(self);
  Hop& hop = transfer.hop_;
  hop.resolving = false;
  // If a reused connection closes with no reply, libcurl sends any request
  // again.
  if (std::exchange(hop.sent, true) && !IsIdempotent(transfer.request_)) {
    hop.stopped = absl::UnavailableError("the connection closed with no reply");
    return CURL_PREREQFUNC_ABORT;
  }
  return transfer.aborted() ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

size_t Transfer::OnLine(char* data, size_t, size_t size, void* self) noexcept {
  return From(self).Consumed(size, From(self).ReadLine({data, size}));
}

size_t Transfer::OnBytes(char* data, size_t, size_t size, void* self) noexcept {
  return From(self).Consumed(size, From(self).ReadBytes({data, size}));
}

// Any number but `size` ends the transfer.
size_t Transfer::Consumed(size_t size, absl::Status status) {
  if (status.ok()) return size;
  hop_.stopped.Update(std::move(status));
  return size + 1;
}

absl::Status Transfer::ReadLine(std::string_view line) {
  HttpResponse& response = hop_.response;
  absl::Status status = hop_.reader.Read(seat.easy.get(), line, response);
  if (!hop_.reader.complete() || hop_.fate != Fate::kUnknown) return status;
  if (request_.max_redirects > 0 && IsRedirect(response)) {
    hop_.fate = Fate::kRedirect;
  } else if (request_.accept_any_code || IsSuccess(response.code)) {
    hop_.fate = Fate::kWanted;
    response.url = request_.url;
    OnHead(std::move(response));
  } else {
    hop_.fate = Fate::kError;
  }
  return status;
}

// libcurl's own limit is no help: older releases count compressed bytes.
absl::Status Transfer::ReadBytes(std::string_view bytes) {
  hop_.body_bytes += std::ssize(bytes);
  if (hop_.fate == Fate::kUnknown) {
    return absl::DataLossError("a body came before the response's headers");
  }
  if (hop_.fate != Fate::kWanted) {
    std::string& excerpt = hop_.response.body;
    excerpt.append(bytes.substr(0, kErrorBodyBytes - excerpt.size()));
    return hop_.body_bytes > kDrainBytes ? absl::CancelledError()
                                         : absl::OkStatus();
  }
  if (hop_.body_bytes > request_.max_body_bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the body is larger than HttpRequest.max_body_bytes, "
                     "which is ",
                     request_.max_body_bytes));
  }
  return OnBody(bytes);
}

bool Transfer::Conclude(CURLcode result) {
  if (aborted()) return true;
  const bool redirect = hop_.fate == Fate::kRedirect;
  const absl::Status outcome = redirect ? FollowRedirect() : Outcome(result);
  if (redirect && outcome.ok()) return false;
  Publish();
  if (outcome.ok()) {
    Succeed();
  } else {
    const bool rejected =
        hop_.fate == Fate::kError && IsRejection(hop_.response.code);
    Fail(Explained(outcome, hop_.sent && !rejected));
  }
  return true;
}

void Transfer::Refuse(const absl::Status& error) {
  Fail(Explained(error, false));
}

absl::Status Transfer::FollowRedirect() {
  if (redirects_++ == request_.max_redirects) {
    return absl::FailedPreconditionError(
        absl::StrCat("more redirects than HttpRequest.max_redirects, which is ",
                     request_.max_redirects));
  }
  // Only 307 and 308 say that the request itself is to be made elsewhere.
  acted_ = acted_ || (hop_.response.code < 307 && !IsIdempotent(request_));
  const std::string origin = OriginOf(request_.url);
  absl::Status status = Follow(hop_.response, request_);
  has_left_origin_ = has_left_origin_ || OriginOf(request_.url) != origin;
  if (status.ok()) hop_ = {};
  return status;
}

absl::Status Transfer::Outcome(CURLcode result) const {
  // The code says more than any trouble with the body that follows it.
  if (hop_.fate == Fate::kError) return ResponseError(hop_.response);
  if (!hop_.stopped.ok()) return hop_.stopped;
  if (result != CURLE_OK) return CurlError(result, detail_);
  if (hop_.fate == Fate::kWanted) return absl::OkStatus();
  return absl::UnavailableError(
      "the connection closed within the response's headers");
}

absl::Status Transfer::Explained(const absl::Status& error,
                                 bool may_have_acted) const {
  return ErrorOfCall(request_, error,
                     acted_ || (may_have_acted && !IsIdempotent(request_)));
}

}  // namespace erelong::curl_internal
