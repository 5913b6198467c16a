// Channels: a bounded queue from any number of senders to a stream.
//
//   auto [sender, jobs] = erelong::MakeChannel<Job>(64);
//   erelong::Future<void> done = std::move(jobs).ForEach(pool, Run);
//   erelong::Future<void> sent = sender.Send(job);  // It waits for room.
//   sender.Close();
//
// Every item reaches one consumer, or else the handler of undelivered items.
// Without a handler, the item of a send that fails is destroyed, and items that
// the last consumer leaves behind are reported as an unhandled kDataLoss.
//
// A sender's const methods are thread-safe.

#ifndef ERELONG_STREAMS_CHANNEL_H_
#define ERELONG_STREAMS_CHANNEL_H_

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>
#include <variant>

#include "absl/log/absl_check.h"
#include "absl/status/status.h"
#include "erelong/executors/bad_option.h"
#include "erelong/futures/callback.h"
#include "erelong/futures/future.h"
#include "erelong/streams/internal/channel_state.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/internal/selection.h"
#include "erelong/streams/stream.h"  // IWYU pragma: export

namespace erelong {

template <StreamItem T>
class Sender;

// `on_undelivered` may be called on any thread, and on several at once. With a
// bad capacity the channel is closed, and its stream fails with the cause.
template <StreamItem T>
std::pair<Sender<T>, Stream<T>> MakeChannel(
    int64_t capacity, Callback<void(T)> on_undelivered = nullptr);

// Copies share one channel. When the last is gone, the stream ends after the
// items that were sent, those of waiting sends included.
template <StreamItem T>
class Sender {
 public:
  // An empty sender, to be assigned later. MakeChannel() makes a live one.
  Sender() = default;

  // Succeeds once `item` is in the channel. Fails with kFailedPrecondition if
  // that is closed, or its consumers have left. A send that fails, also by a
  // timeout or a cancellation, has not sent its item.
  Future<void> Send(T item, std::source_location site =
                                std::source_location::current()) const {
    return channel()->Send(std::move(item), site);
  }

  // Send() that fails with kResourceExhausted rather than wait. On any failure
  // `item` stays with the caller.
  absl::Status TrySend(T&& item) const { return channel()->TrySend(item); }
  absl::Status TrySend(const T& item) const
    requires std::copy_constructible<T>
  {
    return TrySend(T(item));
  }

  // Ends the stream with `status`, after the items that are in the channel.
  // Waiting sends fail. Only the first call counts.
  void Close(absl::Status status = absl::OkStatus()) const {
    channel()->Close(std::move(status), /*keep_blocked=*/false);
  }

  // Another stream of this channel. Each item goes to only one of them.
  Stream<T> AddConsumer() const {
    return streams_internal::StreamAccess::Wrap<T>(
        {.root = streams_internal::Input<T>(channel()->AddConsumer()),
         .home = channel()->shared_from_this()});
  }

 private:
  using State = streams_internal::ChannelState<T>;

  friend std::pair<Sender, Stream<T>> MakeChannel<T>(int64_t,
                                                     Callback<void(T)>);

  // The senders' share of the channel, which closes it when the last has gone.
  explicit Sender(const std::shared_ptr<State>& channel)
      : channel_(channel.get(), [kept = channel](State* state) {
          state->Close(absl::OkStatus(), /*keep_blocked=*/true);
        }) {}

  State* channel() const {
    ABSL_CHECK(channel_ != nullptr) << "erelong: this sender is empty: it was "
                                       "moved from, or did not come from "
                                       "MakeChannel()";
    return channel_.get();
  }

  std::shared_ptr<State> channel_;
};

template <StreamItem T>
std::pair<Sender<T>, Stream<T>> MakeChannel(int64_t capacity,
                                            Callback<void(T)> on_undelivered) {
  Sender<T> sender(std::make_shared<streams_internal::ChannelState<T>>(
      capacity, std::move(on_undelivered)));
  if (capacity < 1) {
    sender.Close(BadOption("MakeChannel()'s capacity", "at least 1", capacity));
  }
  Stream<T> stream = sender.AddConsumer();
  return {std::move(sender), std::move(stream)};
}

// The next item of whichever stream has one first, whose position is the
// variant's index. It takes from that stream only, and from none if it is
// cancelled. Streams that are ready take turns. It passes over those that have
// ended, gives nullopt once all have, and fails if one fails.
template <StreamItem... T>
  requires(sizeof...(T) > 0)
Future<std::optional<std::variant<T...>>> Select(Stream<T>&... streams) {
  return streams_internal::Selection<T...>::Start(
      std::index_sequence_for<T...>(),
      streams_internal::StreamAccess::Consume(streams).Copy()...);
}

}  // namespace erelong

#endif  // ERELONG_STREAMS_CHANNEL_H_
