// The ways to end a pipeline: early, or by running it to its end.

#ifndef ERELONG_STREAMS_INTERNAL_ENDING_H_
#define ERELONG_STREAMS_INTERNAL_ENDING_H_

#include <cstdint>
#include <optional>
#include <source_location>
#include <utility>

#include "erelong/futures/future.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/internal/pump.h"

namespace erelong::streams_internal {

template <typename T>
class TakeNode final : public Node<T> {
 public:
  TakeNode(Input<T> input, int64_t count)
      : input_(std::move(input)), left_(count) {}

  Step Poll(std::optional<T>& out, Poller& poller) override {
    if (left_ == 0) return poller.End();
    const Step step = input_.Poll(out, poller);
    // The consumer may never ask again.
    if (step == Step::kItem && --left_ == 0) input_.Close(poller);
    return step;
  }

  bool Close(Poller& poller) override { return input_.Close(poller); }

 private:
  Input<T> input_;
  int64_t left_;
};

// Runs a pipeline to its end. Cancelling the future stops it.
Future<void> RunToEnd(Pipeline<Nothing> pipeline, std::source_location site);

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_ENDING_H_
