// Channels and streams: a send against a receive, a cancellation and a close.

#include <array>
#include <optional>
#include <tuple>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/base/platform.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/streams/channel.h"
#include "erelong/streams/generator.h"
#include "erelong/streams/stream.h"
#include "erelong/timers/manual_clock.h"
#include "tests/explore/scenario.h"

namespace erelong::explore {
namespace {

using Next = Future<std::optional<Value>>;

// A channel with room for one item, which adds up those that it cannot deliver.
struct Channel {
  Channel() {
    std::tie(sender, stream) = MakeChannel<Value>(
        1, [this](Value item) { undelivered.fetch_add(item); });
  }

  void Fill() const { Require(sender.TrySend(1).ok()); }

  // Ends the channel, and adds up what its stream still gives.
  Value Rest() {
    sender.Close();
    Value sum = 0;
    while (true) {
      Next next = stream.Next();
      const std::optional<Value> item = ResultOf(next).value();
      if (!item.has_value()) return sum;
      sum += *item;
    }
  }

  internal::Atomic<Value> undelivered{0};
  Sender<Value> sender;
  Stream<Value> stream;
};

// The item, or 0 if there was none.
Value Got(Next& next) { return ResultOf(next).value_or(0).value_or(0); }

SCENARIO(Channel, SendRacesWithReceive, /*bound=*/2) {
  Channel channel;
  Next next;
  Concurrently([&] { channel.Fill(); }, [&] { next = channel.stream.Next(); });
  Require(Got(next) == 1 && channel.Rest() == 0);
}

SCENARIO(Channel, SendRacesWithCancelledReceive, /*bound=*/2) {
  Channel channel;
  Next next = channel.stream.Next();
  Concurrently([&] { channel.Fill(); }, [&] { next.Cancel(); });
  const Value got = Got(next);
  Require(got + channel.Rest() == 1);
}

SCENARIO(Channel, SendRacesWithDroppedReceive, /*bound=*/2) {
  Channel channel;
  Next next = channel.stream.Next();
  Concurrently([&] { channel.Fill(); },
               [&] {
                 next = {};
                 next = channel.stream.Next();
               });
  Require(Got(next) == 1 && channel.Rest() == 0);
}

SCENARIO(Stream, NoItemOvertakesOneThatComesBack, /*bound=*/2) {
  Pending work;
  Stream<Value> stream =
      StreamOf(std::array<Value, 2>{1, 2}).Map(Inline(), [&work](Value item) {
        return item == 1 ? work.Take() : Ready(item);
      });
  Next next = stream.Next();
  Concurrently([&] { work.promise.Set(1); },
               [&] {
                 next = {};
                 next = stream.Next();
               });
  Require(Got(next) == 1);
}

SCENARIO(Channel, SendRacesWithAReceiveThatSkipsTheDriver, /*bound=*/2) {
  Channel channel;
  channel.Fill();
  Next next = channel.stream.Next();
  Require(Got(next) == 1);
  channel.Fill();
  Future<void> sent;
  Concurrently([&] { sent = channel.sender.Send(2); },
               [&] { next = channel.stream.Next(); });
  Require(Got(next) == 1 && ResultOf(sent).ok() && channel.Rest() == 2);
}

SCENARIO(Channel, SendRacesWithTimeoutOfReceive, /*bound=*/2) {
  ManualClock clock;
  Channel channel;
  Next next = WithTimer(clock.timer(), [&] {
    return Within(channel.stream.Next(), absl::Seconds(1));
  });
  Concurrently([&] { channel.Fill(); },
               [&] { clock.Advance(absl::Seconds(1)); });
  const Value got = Got(next);
  Require(got + channel.Rest() == 1);
}

SCENARIO(Channel, ReceiveRacesWithCancelledSend, /*bound=*/2) {
  Channel channel;
  channel.Fill();
  Future<void> sent = channel.sender.Send(2);
  Next next;
  Concurrently([&] { next = channel.stream.Next(); }, [&] { sent.Cancel(); });
  const Value delivered = ResultOf(sent).ok() ? 2 : 0;
  Require(Got(next) == 1 && channel.Rest() == delivered);
  Require(channel.undelivered.load() == 2 - delivered);
}

SCENARIO(Channel, SendRacesWithReceiveAndClose, /*bound=*/2) {
  Channel channel;
  channel.Fill();
  Future<void> sent;
  Next next;
  Concurrently([&] { sent = channel.sender.Send(2); },
               [&] {
                 next = channel.stream.Next();
                 channel.sender.Close();
               });
  const Value delivered = ResultOf(sent).ok() ? 2 : 0;
  Require(Got(next) == 1 && channel.Rest() == delivered);
  Require(channel.undelivered.load() == 2 - delivered);
}

SCENARIO(Channel, SendRacesWithTheConsumersLeaving, /*bound=*/2) {
  Channel channel;
  Next next = channel.stream.Next();
  Future<void> sent;
  Concurrently([&] { sent = channel.sender.Send(1); },
               [&] { channel.stream = {}; });
  const Value got = Got(next);
  Require(ResultOf(sent).ok() || got == 0);
  Require(got + channel.undelivered.load() == 1);
}

SCENARIO(Select, TakesFromOneOfTwoSends, /*bound=*/2) {
  Channel a;
  Channel b;
  auto chosen = Select(a.stream, b.stream);
  Concurrently([&] { a.Fill(); }, [&] { b.Fill(); });
  const bool first = ResultOf(chosen).value()->index() == 0;
  Require(a.Rest() == (first ? 0 : 1) && b.Rest() == (first ? 1 : 0));
}

SCENARIO(Stream, ACallsEndRacesWithCancellation, /*bound=*/2) {
  Channel channel;
  channel.Fill();
  Pending work;
  work.AnswerCancellation();
  auto all = std::move(channel.stream)
                 .Map(Inline(), [&work](Value /*item*/) { return work.Take(); })
                 .Collect();
  Concurrently([&] { work.promise.Set(1); }, [&] { all.Cancel(); });
  Require(absl::IsCancelled(ResultOf(all).status()));
}

Stream<Value> TwoAfter(Future<Value> start) {
  co_await SwitchTo(Inline());
  co_yield co_await Try(std::move(start));
  co_yield 2;
}

SCENARIO(Generator, ItsYieldRacesWithTheNextWish, /*bound=*/2) {
  Pending work;
  Stream<Value> stream = TwoAfter(work.Take());
  static_cast<void>(stream.Next());
  Next next;
  Concurrently([&] { work.promise.Set(1); }, [&] { next = stream.Next(); });
  Require(Got(next) == 1);
  next = stream.Next();
  Require(Got(next) == 2);
}

SCENARIO(Generator, ItsYieldRacesWithClose, /*bound=*/2) {
  Pending work;
  Stream<Value> stream = TwoAfter(work.Take());
  static_cast<void>(stream.Next());
  Future<void> closed;
  Concurrently([&] { work.promise.Set(1); }, [&] { closed = stream.Close(); });
  Require(ResultOf(closed).ok());
}

}  // namespace
}  // namespace erelong::explore
