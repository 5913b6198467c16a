#ifndef ERELONG_STREAMS_INTERNAL_BUFFER_H_
#define ERELONG_STREAMS_INTERNAL_BUFFER_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/streams/internal/awaited.h"
#include "erelong/streams/internal/boundary.h"
#include "erelong/streams/internal/channel_state.h"
#include "erelong/streams/internal/held_context.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/internal/pump.h"

namespace erelong::streams_internal {

// Sends its input to a channel, and gives only the end.
template <typename T>
class FillNode final : public Node<Nothing> {
 public:
  FillNode(Input<T> input, std::shared_ptr<ChannelState<T>> channel)
      : input_(std::move(input)), channel_(std::move(channel)) {}

  Step Poll(std::optional<Nothing>& /*out*/, Poller& poller) override {
    while (sent_.Poll(poller)) {
      absl::Status status = sent_.started() ? sent_.Take() : absl::OkStatus();
      if (!status.ok()) return poller.End(std::move(status));
      std::optional<T> item;
      const Step step = input_.Poll(item, poller);
      if (step != Step::kItem) return step;
      sent_.Start(
          channel_->Send(std::move(*item), std::source_location::current()));
    }
    return Step::kPending;
  }

  bool Close(Poller& poller) override {
    sent_.Close(/*borrows=*/false, poller);
    return input_.Close(poller);
  }

 private:
  Input<T> input_;
  const std::shared_ptr<ChannelState<T>> channel_;
  Awaited<void> sent_;
};

// A channel, which a second driver fills while the consumer is busy.
template <typename T>
class BufferNode final : public Node<T> {
 public:
  BufferNode(Input<T> input, size_t capacity)
      : input_(std::move(input)),
        channel_(std::make_shared<ChannelState<T>>(capacity, [](T) {})),
        receiver_(channel_->AddConsumer()) {}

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
  // Not before the first poll, so that it has the whole pipeline's context.
  void StartFiller() {
    auto fill = std::make_unique<FillNode<T>>(std::move(input_), channel_);
    filler_ = BehindBoundary(MakePump<Nothing>(
        {.root = Input<Nothing>(std::move(fill)),
         .context = HeldContext::Current(std::source_location::current())}));
  }

  Input<T> input_;
  const std::shared_ptr<ChannelState<T>> channel_;
  Input<T> receiver_;
  Input<Nothing> filler_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_BUFFER_H_
