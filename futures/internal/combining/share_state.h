#ifndef ERELONG_FUTURES_INTERNAL_COMBINING_SHARE_STATE_H_
#define ERELONG_FUTURES_INTERNAL_COMBINING_SHARE_STATE_H_

#include <memory>

#include "erelong/futures/internal/chain/any_future.h"
#include "erelong/futures/internal/chain/outcome.h"

namespace erelong::internal {

class ShareState;

// Copies an outcome that is ok(). May throw.
using CopyOutcome = Outcome (*)(Outcome original);

// The handles' interest in a shared chain, which counts as one consumer. The
// chain is cancelled when its last consumer leaves.
class ShareHandle {
 public:
  ShareHandle(Chain chain, CopyOutcome copy);
  ShareHandle(const ShareHandle&) = delete;
  ShareHandle& operator=(const ShareHandle&) = delete;
  ~ShareHandle();

  Chain NewConsumer() const;
  bool ready() const;

 private:
  std::shared_ptr<ShareState> state_;
};

[[noreturn]] void DieOfEmptyShare();

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_COMBINING_SHARE_STATE_H_
