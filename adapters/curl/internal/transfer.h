// One call, from its first request to its last response. A subclass takes the
// response that the caller is to get.
//
//   1. Only the loop's thread calls libcurl. Other threads leave a note in the
//      transfer, and post it to the mailbox.
//   2. libcurl's callbacks run none of the user's code.
//   3. Whoever aborts a transfer answers its caller. The loop only cleans up.

#ifndef ERELONG_ADAPTERS_CURL_INTERNAL_TRANSFER_H_
#define ERELONG_ADAPTERS_CURL_INTERNAL_TRANSFER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "curl/curl.h"
#include "erelong/adapters/curl/http.h"
#include "erelong/adapters/curl/internal/easy.h"
#include "erelong/adapters/curl/internal/head_reader.h"
#include "erelong/adapters/curl/internal/mailbox.h"
#include "erelong/base/intrusive_list.h"

namespace erelong::curl_internal {

class Transfer : public internal::ListNode,
                 public std::enable_shared_from_this<Transfer> {
 public:
  // These three are thread-safe.

  // Has the loop look at this transfer. False if the client is gone.
  bool Notify() { return mailbox_->Post(shared_from_this()); }
  void Abort(absl::Status reason);
  // Relaxed: it orders nothing, and the mailbox carries it to the loop.
  bool aborted() const { return aborted_.load(std::memory_order_relaxed); }

  // The rest is for the loop.

  // Null for a handle that libcurl made for itself.
  static Transfer* Of(CURL* easy);

  // Abort(), with an error that says if the request may have taken effect.
  void CutShort(const absl::Status& reason);

  // Whether a redirect has led to another origin. Attach() then takes the
  // credentials out of its handle, which so can serve no other call.
  bool has_left_origin() const { return has_left_origin_; }

  // Sets `easy` up for the next request.
  absl::Status Attach(CURL* easy);
  void Detach(CURL* easy);

  // Whether libcurl may be waiting for the lookup of a host's name.
  bool resolving() const { return hop_.resolving; }

  // Gives the caller what has come so far. True if the transfer should pause.
  virtual bool Publish() { return false; }

  // After Detach(), answers the caller. Or returns false, if there is a
  // redirect to follow.
  bool Conclude(CURLcode result);
  // Answers the caller, for a request that could not be started.
  void Refuse(const absl::Status& error);

  // The loop's own notes.
  struct Seat {
    bool seen = false;
    bool paused = false;
    // A callback adds its transfer, to be published once libcurl has returned.
    Mailbox::Batch* news = nullptr;
    // These two are set while libcurl has the transfer.
    Easy easy;
    std::shared_ptr<Transfer> self;
  } seat;

 protected:
  Transfer(std::shared_ptr<Mailbox> mailbox, HttpRequest request);
  ~Transfer() = default;

  // libcurl's callbacks call these two.
  virtual void OnHead(HttpResponse head) = 0;
  virtual absl::Status OnBody(std::string_view bytes) = 0;

  virtual void Succeed() = 0;
  // Thread-safe. It may overlap any other call, and the first answer counts.
  virtual void Fail(absl::Status error) = 0;

 private:
  enum class Fate { kUnknown, kWanted, kRedirect, kError };

  // One request and its response.
  struct Hop {
    HeaderList headers;
    bool resolving = false;
    bool sent = false;
    HeadReader reader;
    Fate fate = Fate::kUnknown;
    HttpResponse response;
    int64_t body_bytes = 0;
    absl::Status stopped;  // Why a callback ended it.
  };

  static int OnResolve(void*, void*, void* self) noexcept;
  static int OnSocket(void* self, curl_socket_t socket, curlsocktype) noexcept;
  static int OnConnected(void* self, char*, char*, int, int) noexcept;
  static size_t OnLine(char* data, size_t, size_t size, void* self) noexcept;
  static size_t OnBytes(char* data, size_t, size_t size, void* self) noexcept;

  absl::Status ReadLine(std::string_view line);
  absl::Status ReadBytes(std::string_view bytes);
  // What a callback that was given `size` bytes returns.
  size_t Consumed(size_t size, absl::Status status);
  absl::Status FollowRedirect();
  absl::Status Outcome(CURLcode result) const;
  absl::Status Explained(const absl::Status& error, bool may_have_acted) const;

  const std::shared_ptr<Mailbox> mailbox_;
  std::atomic<bool> aborted_ = false;

  HttpRequest request_;
  int redirects_ = 0;
  // An earlier request took effect, and was not idempotent.
  bool acted_ = false;
  bool has_left_origin_ = false;
  Hop hop_;
  char detail_[CURL_ERROR_SIZE];
};

}  // namespace erelong::curl_internal

#endif  // ERELONG_ADAPTERS_CURL_INTERNAL_TRANSFER_H_
