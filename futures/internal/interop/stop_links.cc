#include "erelong/futures/internal/interop/stop_links.h"

#include <optional>
#include <utility>

#include "erelong/executors/internal/task_node.h"
#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/chain/outcome.h"
#include "erelong/futures/internal/chain/source.h"

namespace erelong::internal {
namespace {

class StoppingSource final : public Source {
 public:
  explicit StoppingSource(std::stop_source stop)
      : Source(Outcome()), stop_(std::move(stop)) {}

 private:
  void Interrupt(Cancellation& cancellation) noexcept override {
    cancellation.Later(
        NewTask([stop = stop_]() mutable { stop.request_stop(); }));
  }

  const std::stop_source stop_;
};

}  // namespace

// Destroying a std::stop_callback waits for a call on another thread, and a
// cancel hook in that call may be waiting for this one. So the call shares the
// state while it cancels, and destroys it if it is the last.
struct StopListener::State {
  struct Cancel {
    void operator()() const {
      if (const std::shared_ptr<State> held = state.lock()) {
        held->source->Cancel(held->reason);
      }
    }

    std::weak_ptr<State> state;
  };

  SourceRef source;
  absl::Status reason;
  std::optional<std::stop_callback<Cancel>> callback;
};

StopListener::StopListener(Chain chain, const std::stop_token& token,
                           absl::Status reason)
    : state_(std::make_shared<State>()) {
  state_->source = NewRef(*chain.source());
  state_->reason = AsCancelReason(std::move(reason));
  state_->callback.emplace(token, State::Cancel{state_});
}

Chain StoppingChain(std::stop_source stop) {
  return Chain::Of(new StoppingSource(std::move(stop)));
}

}  // namespace erelong::internal
