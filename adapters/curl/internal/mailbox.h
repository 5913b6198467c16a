// How any thread asks a client's loop to look at a transfer.

#ifndef ERELONG_ADAPTERS_CURL_INTERNAL_MAILBOX_H_
#define ERELONG_ADAPTERS_CURL_INTERNAL_MAILBOX_H_

#include <memory>
#include <vector>

#include "erelong/base/spin_lock.h"

namespace erelong::curl_internal {

class Transfer;

// Thread-safe. Transfers share it, so it may outlive the loop.
class Mailbox {
 public:
  using Batch = std::vector<std::shared_ptr<Transfer>>;

  // Owns `bell`, an eventfd that the loop watches for edges and never reads.
  explicit Mailbox(int bell) : bell_(bell) {}
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox();

  // False once it is closed.
  bool Post(std::shared_ptr<Transfer> transfer);
  void Close();

  // The rest is for the loop.

  // Fills the empty `batch`. False if that is the last.
  bool Take(Batch& batch);
  // False if there is news. Otherwise news rings the bell, until EndSleep().
  bool BeginSleep();
  void EndSleep();

 private:
  void Ring() const;

  const int bell_;
  internal::SpinLock lock_;
  Batch posted_;
  bool closed_ = false;
  bool asleep_ = false;
};

}  // namespace erelong::curl_internal

#endif  // ERELONG_ADAPTERS_CURL_INTERNAL_MAILBOX_H_
