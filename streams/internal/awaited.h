#ifndef ERELONG_STREAMS_INTERNAL_AWAITED_H_
#define ERELONG_STREAMS_INTERNAL_AWAITED_H_

#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "erelong/futures/future.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/streams/internal/node.h"

namespace erelong::streams_internal {

// A future that a node waits for: its completion becomes a wake-up.
template <typename T>
class Awaited {
 public:
  bool started() const { return future_.valid() || cell_ != nullptr; }

  void Start(Future<T> future, Poller& poller) {
    if (future.ready()) {
      future_ = std::move(future);
      return;
    }
    cell_ = std::make_shared<Cell>();
    waiting_ = std::move(future).Handle(
        Inline(), [cell = cell_, waker = poller.waker](Result<T> result) {
          cell->result.emplace(std::move(result));
          // Release pairs with the acquire in ready().
          cell->full.store(true, std::memory_order_release);
          waker->Wake();
        });
  }

  bool ready() const {
    return cell_ == nullptr || cell_->full.load(std::memory_order_acquire);
  }

  // Once ready(). Start() may follow.
  Result<T> Take() {
    if (cell_ == nullptr) return future_.BlockingGet();
    Result<T> result = std::move(*cell_->result);
    Abandon();
    return result;
  }

  void Cancel() {
    if (!ready()) waiting_.Cancel();
  }

  // Cancels the work, and is true once there is no more to wait for. Work that
  // owns its data is abandoned.
  bool Close(bool borrows) {
    if (borrows) Cancel();
    if (borrows && !ready()) return false;
    // The consumer has left, so it does not miss this result.
    if (future_.valid()) static_cast<void>(Take());
    Abandon();
    return true;
  }

 private:
  struct Cell {
    std::optional<Result<T>> result;
    Atomic<bool> full{false};
  };

  void Abandon() {
    waiting_ = {};
    cell_.reset();
  }

  // Either a future that was ready from the start, or the other two.
  Future<T> future_;
  Future<void> waiting_;
  std::shared_ptr<Cell> cell_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_AWAITED_H_
