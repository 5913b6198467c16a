// Where a generator meets its consumer. The generator runs only while an item
// is wanted, in one of two ways:
//
//   - On a *visit*, the consumer resumes it and is still on the stack. Then a
//     co_yield is a call of the consumer's sink, and suspends only if that has
//     had enough.
//   - After a wait or a change of thread, a co_yield leaves its item here,
//     pauses, and wakes the consumer.

#ifndef ERELONG_STREAMS_INTERNAL_GENERATOR_GENERATOR_NODE_H_
#define ERELONG_STREAMS_INTERNAL_GENERATOR_GENERATOR_NODE_H_

#include <optional>
#include <source_location>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "erelong/base/context.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/error_handler.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/request/coroutine.h"
#include "erelong/streams/internal/awaited.h"
#include "erelong/streams/internal/generator/pause.h"
#include "erelong/streams/internal/node.h"

namespace erelong::streams_internal {

struct Visit {
  const void* generator;
  void* sink;
  Poller& poller;
  const internal::Context* context;  // The consumer's.
  bool over = false;
  Step step = Step::kPending;
};

// The innermost on this thread.
inline constinit thread_local Visit* current_visit = nullptr;

// It outlives the generator's frame, since Close() waits for the end.
template <typename T>
class GeneratorNode final : public PouringNode<T> {
 public:
  GeneratorNode(internal::Coroutine& coroutine, Future<void> body)
      : pause_(coroutine), end_(std::move(body)) {}

  // The generator's side. After false, it suspends and calls Suspended().
  [[gnu::always_inline]] bool Yield(T&& item) {
    Visit* const visit = current_visit;
    if (visit == nullptr || visit->generator != this) [[unlikely]] {
      left_.emplace(std::move(item));
      return false;
    }
    const internal::ScopedContext consumers(visit->context);
    bool wanted = false;
    // What the consumer throws is not for the generator to catch.
    const Step step = visit->poller.Guard([&] {
      Step stop = Step::kPending;
      wanted = visit->poller.Give(*static_cast<Sink<T>*>(visit->sink),
                                  std::move(item), stop);
      return stop;
    });
    if (wanted && !pause_.cancelled()) [[likely]] {
      return true;
    }
    visit->over = !wanted;
    visit->step = step;
    return false;
  }

  void Suspended(std::source_location site) {
    const Waker waker = left_.has_value() ? waker_ : nullptr;
    pause_.Begin(site);
    if (waker != nullptr) waker->Wake();
  }

  Step Pour(Sink<T>& sink, Poller& poller) override {
    if (waker_ == nullptr) waker_ = poller.waker;
    while (true) {
      const bool ended = end_.Poll(poller);
      if (!ended && !pause_.Claim()) return Step::kPending;
      Step step = Step::kPending;
      if (left_.has_value()) {
        if (!poller.Give(sink, TakeLeft(/*claimed=*/!ended), step)) return step;
      } else if (ended) {
        return poller.End(end_.Take());
      } else if (!Resume(sink, poller, step)) {
        return step;
      }
    }
  }

  bool Close(Poller& poller) override {
    if (!end_.Cancel(poller)) return false;
    const absl::Status untold = end_.started() ? end_.Take() : absl::OkStatus();
    if (!absl::IsCancelled(untold) && !absl::IsDeadlineExceeded(untold) &&
        !pause_.WasCancelledWith(untold)) {
      ReportUnhandledError(untold);
    }
    return true;
  }

 private:
  T TakeLeft(bool claimed) {
    // Also if the move throws.
    const absl::Cleanup done = [&] {
      left_.reset();
      if (claimed) pause_.Release();
    };
    return std::move(*left_);
  }

  // As Poller::Give().
  bool Resume(Sink<T>& sink, Poller& poller, Step& step) {
    Visit visit{this, &sink, poller, internal::thread_state.context};
    Visit* const outer = std::exchange(current_visit, &visit);
    pause_.Resume();
    current_visit = outer;
    step = visit.step;
    return !visit.over;
  }

  Pause pause_;
  Awaited<void> end_;
  // Set once, before the generator's body starts.
  Waker waker_;
  // The generator's while it runs, and the consumer's after Claim() or the end.
  std::optional<T> left_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_GENERATOR_GENERATOR_NODE_H_
