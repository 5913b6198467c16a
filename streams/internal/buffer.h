#ifndef ERELONG_STREAMS_INTERNAL_BUFFER_H_
#define ERELONG_STREAMS_INTERNAL_BUFFER_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>

#include "erelong/executors/executor.h"
#include "erelong/futures/context.h"
#include "erelong/futures/future.h"
#include "erelong/streams/internal/boundary.h"
#include "erelong/streams/internal/caller.h"
#include "erelong/streams/internal/channel_state.h"
#include "erelong/streams/internal/ending.h"
#include "erelong/streams/internal/mapping.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/internal/pump.h"

namespace erelong::streams_internal {

// A channel, which a second driver fills while the consumer is busy.
template <typename T>
class BufferNode final : public Node<T> {
 public:
  BufferNode(Input<T> input, size_t capacity)
      : input_(std::move(input)),
        channel_(std::make_shared<ChannelState<T>>(capacity, [](T) {})),
        receiver_(std::make_unique<ReceiverNode<T>>(channel_)) {}

  Step Poll(std::optional<T>& out, Poller& poller) override {
    if (!input_.closed()) StartFiller();
    std::optional<Nothing> never;
    if (filler_.Poll(never, poller) == Step::kEnd) {
      channel_->Close(poller.status, /*keep_blocked=*/true);
    }
    return receiver_.Poll(out, poller);
  }

  bool Close(Poller& poller) override {
    const bool closed = input_.Close(poller) && filler_.Close(poller);
    return receiver_.Close(poller) && closed;
  }

 private:
  struct Send {
    Future<void> operator()(T item) const {
      return channel->Send(std::move(item));
    }
    std::shared_ptr<ChannelState<T>> channel;
  };

  // Not before the first poll, so that it has the context of the whole
  // pipeline.
  void StartFiller() {
    Input<Nothing> sends(std::make_unique<MapNode<T, Send>>(
        std::move(input_),
        Caller<Send, T>(Inline(), {channel_}, std::source_location::current()),
        /*limit=*/1));
    filler_ = BehindBoundary(std::make_shared<Pump<Nothing>>(Pipeline<Nothing>{
        .root = Input<Nothing>(MakeDrainNode(std::move(sends))),
        .context = SavedContext::Current()}));
  }

  Input<T> input_;
  const std::shared_ptr<ChannelState<T>> channel_;
  Input<T> receiver_;
  Input<Nothing> filler_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_BUFFER_H_
