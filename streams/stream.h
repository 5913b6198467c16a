// Stream: many results, each produced when its consumer asks for it.
//
//   erelong::Future<void> copied = ReadRows()
//                                      .MapConcurrent(pool, 8, Enrich)
//                                      .Batch(100, absl::Milliseconds(50))
//                                      .ForEach(pool, Write);
//
// A stream ends, or fails after the items before its error. Dropping it cancels
// its source, and drops the items that its operators hold. An operator with a
// bad argument gives a stream that fails with kInvalidArgument.
//
// A function may return what a stage's may: a value, a StatusOr or a future.
// Its error, or its exception, ends the stream. A pipeline runs under the
// context in which its last operator, or ForEach(), was added, and never under
// that of one Next().
//
// A stream has one owner at a time.

#ifndef ERELONG_STREAMS_STREAM_H_
#define ERELONG_STREAMS_STREAM_H_

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <source_location>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/log/absl_check.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/bad_option.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/future.h"  // IWYU pragma: export
#include "erelong/streams/internal/boundary.h"
#include "erelong/streams/internal/buffer.h"
#include "erelong/streams/internal/caller.h"
#include "erelong/streams/internal/ending.h"
#include "erelong/streams/internal/held_context.h"
#include "erelong/streams/internal/joining.h"
#include "erelong/streams/internal/mapping.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/internal/pump.h"
#include "erelong/streams/internal/sources.h"
#include "erelong/streams/internal/tether.h"
#include "erelong/streams/internal/timing.h"

namespace erelong {

template <typename T>
class Stream;

// What a stream may carry: a plain type that can be moved.
template <typename T>
concept StreamItem = std::move_constructible<T> && FutureValue<T>;

// A function that can be called again and again with an `Argument`.
template <typename Fn, typename Argument>
concept TakesItem =
    std::move_constructible<Fn> && std::invocable<Fn&, Argument>;

// Such a function that gives a `Value`: plain, in a StatusOr or in a future.
template <typename Fn, typename Argument, typename Value>
concept MapsItemTo =
    TakesItem<Fn, Argument> &&
    std::same_as<streams_internal::ValueOfCall<Fn, Argument>, Value>;

// Such a function that gives any item.
template <typename Fn, typename T>
concept MapsItem =
    TakesItem<Fn, T> && StreamItem<streams_internal::ValueOfCall<Fn, T>>;

// Such a function that gives a stream.
template <typename Fn, typename T>
concept MapsItemToStream = MapsItemTo<
    Fn, T, Stream<typename streams_internal::ValueOfCall<Fn, T>::value_type>>;

namespace streams_internal {

// What a new node inherits from its inputs.
struct Lineage {
  int depth = 0;
  bool borrows = false;
  // Its own: the line by which a scope's dump names the pipeline.
  std::source_location site = std::source_location::current();
};

struct StreamAccess {
  // How many operators one driver polls through.
  static constexpr int kMaxDepth = 32;

  template <typename T>
  static Stream<T> Wrap(Pipeline<T> pipeline) {
    return Stream<T>(std::move(pipeline));
  }

  // A stream that runs under the caller's context.
  template <typename T>
  static Stream<T> Make(std::unique_ptr<Node<T>> root, Lineage lineage) {
    return Wrap<T>({.root = Input<T>(std::move(root)),
                    .depth = lineage.depth,
                    .borrows = lineage.borrows,
                    .context = HeldContext::Current(lineage.site)});
  }

  // Makes `stream` an input of a new node, and adds it to that node's lineage.
  template <typename T>
  static Input<T> Open(Stream<T> stream, Lineage& lineage,
                       int max_depth = kMaxDepth) {
    Pipeline<T>& pipeline = stream.pipeline_;
    // Nodes that have been polled must keep their driver.
    const bool apart = pipeline.root.closed() || pipeline.depth >= max_depth;
    lineage.depth = std::max(lineage.depth, apart ? 1 : pipeline.depth + 1);
    lineage.borrows |= pipeline.borrows;
    if (!apart) return std::move(pipeline.root);
    // A boundary reads one item ahead, which a channel would not get back.
    if (Home<T>* home = stream.pump()->home()) {
      return Input<T>(home->AddConsumer());
    }
    return BehindBoundary(std::move(stream.pump_));
  }

  // For a stream that turns up as an item, whose depth nobody could count.
  template <typename T>
  static Input<T> OpenInner(Stream<T> stream) {
    Lineage unused;
    return Open(std::move(stream), unused, /*max_depth=*/1);
  }

  template <typename T>
  static Stream<T> Flatten(Stream<Stream<T>> streams) {
    return std::move(streams)
        .template Add<T, FlattenNode<T, Stream<T>, OpenInner<T>>>({});
  }

  template <typename T>
  static bool Borrows(const Stream<T>& stream) {
    return stream.pipeline_.borrows;
  }

  // The driver, for a consumer that is about to ask it for an item.
  template <typename T>
  static Tether<Pump<T>>& Consume(Stream<T>& stream) {
    stream.pump()->Lend();
    return stream.pump();
  }
};

template <typename T, typename... More>
std::vector<T> VectorOf(T first, More... more) {
  std::vector<T> all;
  all.push_back(std::move(first));
  (all.push_back(std::move(more)), ...);
  return all;
}

}  // namespace streams_internal

// A stream with no items, which ends with `status`.
template <StreamItem T>
Stream<T> EndedStream(absl::Status status = absl::OkStatus()) {
  return streams_internal::StreamAccess::Wrap<T>(
      {.root = streams_internal::Input<T>(
           std::make_unique<streams_internal::EndedNode<T>>(
               std::move(status)))});
}

template <typename T>
class [[nodiscard("dropping a stream cancels its source")]] Stream {
  static_assert(StreamItem<T>,
                "a Stream carries a plain value that can be moved: not void, a "
                "reference, a Status, a StatusOr or a Future");
  using Site = std::source_location;
  using Access = streams_internal::StreamAccess;

 public:
  using value_type = T;

  // A stream that is already consumed, to be assigned later.
  Stream() = default;
  Stream(Stream&&) noexcept = default;
  Stream& operator=(Stream&& other) noexcept {
    Stream dropped(std::move(other));
    std::swap(pipeline_, dropped.pipeline_);
    std::swap(pump_, dropped.pump_);
    return *this;
  }
  ~Stream() {
    if (valid()) pump()->Abandon();
  }

  // False once the stream is consumed. Any other use then stops the program.
  bool valid() const { return pump_ || !pipeline_.root.closed(); }

  // The next item, or nullopt at the end. The end, or the error, is repeated.
  // If this future is cancelled, timed out or dropped, the item stays for the
  // next call. A call while another is waiting fails with kFailedPrecondition.
  Future<std::optional<T>> Next(Site site = Site::current()) {
    auto& pump = Access::Consume(*this);
    return pump->Next(pump, site);
  }

  // Leaves early, as dropping the stream does, and succeeds once its generators
  // have cleaned up and its functions that borrow have ended.
  Future<void> Close() {
    // A copy, since the answer to a waiting Next() may destroy this stream.
    const auto kept = pump().Copy();
    kept->Stop(absl::CancelledError("the stream was closed"));
    return kept->Closed();
  }

  // `fn(item)` for each item, one call at a time.
  template <MapsItem<T> Fn>
  auto Map(Executor executor, Fn fn, Site site = Site::current()) && {
    return std::move(*this).Call(std::move(executor), 1, std::move(fn), site);
  }

  // Map() with up to `limit` calls at once, in the order of the input. A result
  // that waits for an earlier one counts towards the limit.
  template <MapsItem<T> Fn>
    requires std::invocable<const Fn&, T>
  auto MapConcurrent(Executor executor, int64_t limit, Fn fn,
                     Site site = Site::current()) && {
    using U = streams_internal::ItemOfCall<Fn, T>;
    if (limit < 1)
      return Refuse<U>("MapConcurrent()'s limit", "at least 1", limit);
    return std::move(*this).Call(std::move(executor), limit, std::move(fn),
                                 site);
  }

  // The items for which `fn(const T&)` gives true.
  template <MapsItemTo<const T&, bool> Fn>
  Stream Filter(Executor executor, Fn fn, Site site = Site::current()) && {
    return AddCalls<T, const T&, streams_internal::FilterNode<T, Fn>>(
        std::move(executor), std::move(fn), site);
  }

  // The items of each stream that `fn(item)` gives, one stream after another.
  // If `fn` is a generator, it must take its item by value.
  template <MapsItemToStream<T> Fn>
  auto FlatMap(Executor executor, Fn fn, Site site = Site::current()) && {
    return Access::Flatten(
        std::move(*this).Map(std::move(executor), std::move(fn), site));
  }

  // The first `count` items. The source is cancelled as the last one passes.
  Stream Take(int64_t count) && {
    if (count < 0) return Refuse<T>("Take()'s count", "at least 0", count);
    return Add<T, streams_internal::TakeNode<T>>({}, count);
  }

  // Groups of up to `max` items. A smaller one goes out once its first item has
  // waited for `linger`, and before the end or an error. None is empty.
  Stream<std::vector<T>> Batch(int64_t max, absl::Duration linger) && {
    using U = std::vector<T>;
    if (max < 1) return Refuse<U>("Batch()'s max", "at least 1", max);
    if (linger < absl::ZeroDuration()) {
      return Refuse<U>("Batch()'s linger", "at least 0", linger);
    }
    return Add<U, streams_internal::BatchNode<T>>({}, max, linger);
  }

  // Once the first item is wanted, reads ahead while the consumer is busy. It
  // holds `capacity` items, and one more that waits for room.
  Stream Buffer(int64_t capacity) && {
    if (capacity < 1) {
      return Refuse<T>("Buffer()'s capacity", "at least 1", capacity);
    }
    return Add<T, streams_internal::BufferNode<T>>({}, capacity);
  }

  // Delays items so that they are at least `period` apart. It drops none.
  Stream Throttle(absl::Duration period) && {
    return AddTimed<streams_internal::ThrottleNode<T>>("Throttle()'s period",
                                                       period);
  }

  // Only the items after which the source is silent for `quiet`, and the last.
  Stream Debounce(absl::Duration quiet) && {
    return AddTimed<streams_internal::DebounceNode<T>>("Debounce()'s time",
                                                       quiet);
  }

  // Fails with kDeadlineExceeded if an item has not come `time` after it was
  // first asked for. So a slow consumer does not cause that.
  Stream IdleTimeout(absl::Duration time) && {
    return AddTimed<streams_internal::IdleTimeoutNode<T>>(
        "IdleTimeout()'s time", time);
  }

  // Calls `fn(item)` for each item, one call at a time, until the end or an
  // error. Cancelling the future closes the stream.
  template <MapsItemTo<T, void> Fn>
  Future<void> ForEach(Executor executor, Fn fn,
                       Site site = Site::current()) && {
    auto calls =
        std::move(*this).Call(std::move(executor), 1, std::move(fn), site);
    return streams_internal::RunToEnd(std::move(calls.pipeline_), site);
  }

  // All the items, or the error. Cancelling the future closes the stream.
  Future<std::vector<T>> Collect(Site site = Site::current()) && {
    auto items = std::make_shared<std::vector<T>>();
    // It has no function of the user's, so the pipeline keeps its context.
    auto built_in = pipeline_.context;
    auto calls = std::move(*this).Call(
        Inline(), 1, [items](T item) { items->push_back(std::move(item)); },
        site);
    if (built_in.has_value()) calls.pipeline_.context = std::move(built_in);
    return streams_internal::RunToEnd(std::move(calls.pipeline_), site)
        .Then(Inline(), [items] { return std::move(*items); }, site);
  }

 private:
  template <typename U>
  friend class Stream;
  friend struct streams_internal::StreamAccess;

  explicit Stream(streams_internal::Pipeline<T> pipeline)
      : pipeline_(std::move(pipeline)) {}

  using Tether = streams_internal::Tether<streams_internal::Pump<T>>;

  Tether& pump() {
    if (!pump_) [[unlikely]] {
      MakePump();
    }
    return pump_;
  }

  [[gnu::noinline]] void MakePump() {
    ABSL_CHECK(valid()) << "erelong: this stream was already consumed, by an "
                           "operator or a move";
    pump_ = streams_internal::MakePump(std::move(pipeline_));
    pipeline_ = {.root = {}, .borrows = pump_->borrows()};
  }

  // These consume the stream.

  template <typename U, typename Node, typename... Args>
  Stream<U> Add(streams_internal::Lineage lineage, Args&&... args) {
    auto node = std::make_unique<Node>(Access::Open(std::move(*this), lineage),
                                       std::forward<Args>(args)...);
    return Access::Make<U>(std::move(node), lineage);
  }

  // `Node` is for calls that need a future.
  template <typename U, typename Argument, typename Node, typename Fn,
            typename... Args>
  Stream<U> AddCalls(Executor executor, Fn fn, Site site, Args... args) {
    const streams_internal::Lineage lineage{.borrows = Borrows(fn),
                                            .site = site};
    if constexpr (streams_internal::kSynchronous<Fn, Argument>) {
      if (executor == Inline()) {
        return Add<U, streams_internal::InlineNode<T, Fn, Argument, U>>(
            lineage, std::move(fn), site);
      }
    }
    return Add<U, Node>(lineage,
                        streams_internal::Caller<Fn, Argument>(
                            std::move(executor), std::move(fn), site),
                        args...);
  }

  template <typename Fn>
  auto Call(Executor executor, int64_t limit, Fn fn, Site site) {
    return AddCalls<streams_internal::ItemOfCall<Fn, T>, T,
                    streams_internal::MapNode<T, Fn>>(
        std::move(executor), std::move(fn), site, limit);
  }

  template <typename Node>
  Stream AddTimed(const char* name, absl::Duration time) {
    if (time <= absl::ZeroDuration()) return Refuse<T>(name, "positive", time);
    return Add<T, Node>({}, time);
  }

  template <typename U, typename Value>
  Stream<U> Refuse(const char* name, const char* rule, Value value) {
    *this = {};
    return EndedStream<U>(BadOption(name, rule, value));
  }

  // The nodes move into a driver when they are first polled.
  streams_internal::Pipeline<T> pipeline_;
  Tether pump_;
};

// The elements of `range`, which the stream keeps. They are moved out of a
// container, and copied out of a view, whose elements must outlive the stream.
template <std::ranges::input_range Range>
  requires StreamItem<std::ranges::range_value_t<Range>>
Stream<std::ranges::range_value_t<Range>> StreamOf(Range range) {
  using T = std::ranges::range_value_t<Range>;
  // A view that computes its elements, such as iota, refers to nothing.
  constexpr bool kBorrows =
      std::ranges::borrowed_range<Range> &&
      std::is_reference_v<std::ranges::range_reference_t<Range>>;
  return streams_internal::StreamAccess::Wrap<T>(
      {.root = streams_internal::Input<T>(
           std::make_unique<streams_internal::RangeNode<Range>>(
               std::move(range))),
       .borrows = kBorrows});
}

// 1, 2, 3 and so on, at multiples of `period` after the first item is wanted.
// A consumer that is late gets the latest number, and misses those before it.
inline Stream<int64_t> Interval(absl::Duration period) {
  if (period <= absl::ZeroDuration()) {
    return EndedStream<int64_t>(
        BadOption("Interval()'s period", "positive", period));
  }
  return streams_internal::StreamAccess::Make(
      streams_internal::MakeIntervalNode(period), {});
}

// The items of all the streams as they come. Those that are ready take turns.
// It ends when all have ended, or with the first error.
template <StreamItem T>
Stream<T> Merge(std::vector<Stream<T>> streams) {
  using streams_internal::StreamAccess;
  streams_internal::Lineage lineage;
  std::vector<streams_internal::Input<T>> inputs;
  inputs.reserve(streams.size());
  for (Stream<T>& stream : streams) {
    inputs.push_back(StreamAccess::Open(std::move(stream), lineage));
  }
  return StreamAccess::Make<T>(
      std::make_unique<streams_internal::MergeNode<T>>(std::move(inputs)),
      lineage);
}

template <StreamItem T, std::same_as<Stream<T>>... More>
Stream<T> Merge(Stream<T> first, More... more) {
  return Merge(
      streams_internal::VectorOf(std::move(first), std::move(more)...));
}

// The items of each stream in turn.
template <StreamItem T>
Stream<T> Concat(std::vector<Stream<T>> streams) {
  using streams_internal::StreamAccess;
  const bool borrows = std::ranges::any_of(streams, StreamAccess::Borrows<T>);
  return StreamAccess::Flatten(StreamAccess::Make<Stream<T>>(
      std::make_unique<streams_internal::RangeNode<std::vector<Stream<T>>>>(
          std::move(streams)),
      {.borrows = borrows}));
}

template <StreamItem T, std::same_as<Stream<T>>... More>
Stream<T> Concat(Stream<T> first, More... more) {
  return Concat(
      streams_internal::VectorOf(std::move(first), std::move(more)...));
}

// Tuples of one item from each stream. It ends when any of them does, and then
// drops the items that have no partner.
template <StreamItem... T>
  requires(sizeof...(T) > 0)
Stream<std::tuple<T...>> Zip(Stream<T>... streams) {
  using streams_internal::StreamAccess;
  streams_internal::Lineage lineage;
  auto node = std::make_unique<streams_internal::ZipNode<T...>>(
      StreamAccess::Open(std::move(streams), lineage)...);
  return StreamAccess::Make<std::tuple<T...>>(std::move(node), lineage);
}

}  // namespace erelong

#endif  // ERELONG_STREAMS_STREAM_H_
