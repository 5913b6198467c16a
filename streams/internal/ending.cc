#include "erelong/streams/internal/ending.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/borrow.h"

namespace erelong::streams_internal {
namespace {

// Uses up its input, and gives only the end.
class DrainNode final : public Node<Nothing> {
 public:
  explicit DrainNode(Input<Nothing> input) : input_(std::move(input)) {}

  Step Poll(std::optional<Nothing>& /*out*/, Poller& poller) override {
    return input_.PourInto([](Nothing /*item*/) { return true; }, poller);
  }

  bool Close(Poller& poller) override { return input_.Close(poller); }

 private:
  Input<Nothing> input_;
};

// It waits even when it is cancelled, since the end tells that borrowers are
// done.
class EndTaker final : public Taker<Nothing> {
 public:
  explicit EndTaker(Promise<void> promise) : promise_(std::move(promise)) {}

  bool waiting() const override { return true; }
  bool Reserve() override { return false; }
  void Deliver(Nothing&& /*item*/, uint64_t /*place*/) override {}
  void End(absl::Status status) override { promise_.Set(std::move(status)); }

 private:
  const Promise<void> promise_;
};

}  // namespace

Future<void> RunToEnd(Pipeline<Nothing> pipeline, std::source_location site) {
  const bool borrows = pipeline.borrows;
  pipeline.root =
      Input<Nothing>(std::make_unique<DrainNode>(std::move(pipeline.root)));
  const auto pump = std::make_shared<Pump<Nothing>>(std::move(pipeline));
  auto [promise, future] = MakePromise<void>(site);
  promise.OnCancel(
      [pump](absl::Status reason) { pump->Stop(std::move(reason)); });
  pump->Ask(std::make_unique<EndTaker>(std::move(promise)));
  return borrows ? Borrowing(std::move(future)) : std::move(future);
}

}  // namespace erelong::streams_internal
