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

// A future that a node waits for. Its completion becomes a wake-up only once a
// poll has found it pending, so one that is in time costs nothing more.
template <typename T>
class Awaited {
 public:
  Awaited() = default;
  explicit Awaited(Future<T> future) : future_(std::move(future)) {}

  bool started() const { return future_.valid() || cell_ != nullptr; }
  void Start(Future<T> future) { future_ = std::move(future); }

  // False, with a wake-up to follow, while the work goes on.
  bool Poll(Poller& poller) {
    if (future_.valid() && !future_.ready()) Watch(poller);
    return cell_ == nullptr || cell_->full.load(std::memory_order_acquire);
  }

  // After a true Poll(). Start() may follow.
  Result<T> Take() {
    if (cell_ == nullptr) return future_.BlockingGet();
    waiting_ = {};
    return *std::move(std::exchange(cell_, nullptr)->result);
  }

  // Poll(), which first cancels work that goes on.
  bool Cancel(Poller& poller) {
    if (!Poll(poller)) waiting_.Cancel();
    return Poll(poller);
  }

  // Cancels the work, and is true once there is no more to wait for. Work that
  // owns its data is abandoned.
  bool Close(bool borrows, Poller& poller) {
    if (!Poll(poller) && borrows && !Cancel(poller)) return false;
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

  void Watch(Poller& poller) {
    cell_ = std::make_shared<Cell>();
    waiting_ = std::move(future_).Handle(
        Inline(), [cell = cell_, waker = poller.waker](Result<T> result) {
          cell->result.emplace(std::move(result));
          // Release pairs with the acquire in Poll().
          cell->full.store(true, std::memory_order_release);
          waker->Wake();
        });
  }

  void Abandon() {
    waiting_ = {};
    cell_.reset();
  }

  // Either a future that nobody watches, or the other two.
  Future<T> future_;
  Future<void> waiting_;
  std::shared_ptr<Cell> cell_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_AWAITED_H_
