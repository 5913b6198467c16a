#include "erelong/adapters/curl/internal/mailbox.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <mutex>
#include <utility>

namespace erelong::curl_internal {

Mailbox::~Mailbox() { close(bell_); }

bool Mailbox::Post(std::shared_ptr<Transfer> transfer) {
  std::unique_lock lock(lock_);
  if (closed_) return false;
  posted_.push_back(std::move(transfer));
  const bool asleep = std::exchange(asleep_, false);
  lock.unlock();
  if (asleep) Ring();
  return true;
}

void Mailbox::Close() {
  {
    const std::lock_guard lock(lock_);
    closed_ = true;
  }
  Ring();
}

bool Mailbox::Take(Batch& batch) {
  const std::lock_guard lock(lock_);
  batch.swap(posted_);
  return !closed_;
}

bool Mailbox::BeginSleep() {
  const std::lock_guard lock(lock_);
  asleep_ = posted_.empty() && !closed_;
  return asleep_;
}

void Mailbox::EndSleep() {
  const std::lock_guard lock(lock_);
  asleep_ = false;
}

// It could fail only after 2^64 rings.
void Mailbox::Ring() const { eventfd_write(bell_, 1); }

}  // namespace erelong::curl_internal
