// Copies a table: it reads pages from a slow source, transforms 8 at a time,
// batches the rows by count or time, and writes them to a slow sink. Nothing is
// read before there is room for it, so memory does not depend on --rows.
//
//   bazel run //examples:pipeline -- --rows=10000000
//   bazel run //examples:pipeline -- --rows=10000000 --stop_after=500ms
//   bazel run //examples:pipeline -- --stall_at=5000

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "erelong/streams/generator.h"
#include "erelong/streams/stream.h"
#include "examples/support/command_line.h"
#include "examples/support/process.h"

ABSL_FLAG(int64_t, rows, 10'000, "How many rows the source has.");
ABSL_FLAG(int64_t, stall_at, -1, "The source hangs at this row; -1 for never.");
ABSL_FLAG(absl::Duration, idle_timeout, absl::Seconds(2),
          "How long the source may take over a page.");
ABSL_FLAG(absl::Duration, stop_after, absl::InfiniteDuration(),
          "When to stop reading. The rows read by then are still written.");

namespace {

using Rows = std::vector<int64_t>;

constexpr int64_t kPageRows = 1000;
constexpr int64_t kBatchRows = 2500;
constexpr absl::Duration kLatency = absl::Microseconds(100);

struct Job {
  int64_t rows = 0;
  int64_t stall_at = -1;
  absl::Duration idle_timeout = absl::InfiniteDuration();
  erelong::Deadline stop_at = erelong::Deadline::Never();
};

struct Progress {
  std::atomic<int64_t> read = 0;
  std::atomic<int64_t> written = 0;
  std::atomic<int64_t> sum = 0;
};

// A clean stop is the source's end: what is on its way still reaches the sink.
erelong::Stream<Rows> ReadPages(Job job, Progress* progress) {
  for (int64_t first = 0; first < job.rows && !job.stop_at.expired();
       first += kPageRows) {
    const bool stalls = job.stall_at >= 0 && first + kPageRows > job.stall_at;
    const absl::Duration latency = stalls ? absl::InfiniteDuration() : kLatency;
    co_await erelong::Try(erelong::Sleep(latency));
    Rows page(std::min(kPageRows, job.rows - first));
    std::iota(page.begin(), page.end(), first);
    progress->read += std::ssize(page);
    co_yield std::move(page);
  }
}

Rows Transform(Rows page) {
  for (int64_t& row : page) row *= 2;
  return page;
}

erelong::Future<void> Write(Rows batch, Progress* progress) {
  co_await erelong::Try(erelong::Sleep(kLatency));
  progress->sum += std::accumulate(batch.begin(), batch.end(), int64_t{0});
  progress->written += std::ssize(batch);
}

erelong::Future<void> Copy(erelong::Executor pool, Job job,
                           Progress* progress) {
  // It is cancelled when this coroutine drops it.
  const erelong::Future<void> reports =
      erelong::Interval(absl::Milliseconds(250))
          .ForEach(pool, [progress, job](int64_t /*tick*/) {
            absl::PrintF("progress: %d of %d\n", progress->written.load(),
                         job.rows);
            std::fflush(stdout);
          });

  erelong::Future<void> copied =
      ReadPages(job, progress)
          .IdleTimeout(job.idle_timeout)
          .MapConcurrent(pool, 8, Transform)
          .FlatMap(erelong::Inline(), erelong::StreamOf<Rows>)
          .Batch(kBatchRows, absl::Milliseconds(50))
          .Buffer(1)
          .ForEach(pool, [progress](Rows batch) {
            return Write(std::move(batch), progress);
          });
  co_await erelong::Try(std::move(copied));
}

}  // namespace

int main(int argc, char** argv) {
  examples::Init(argc, argv, "Copies rows through a pipeline of streams.");
  constexpr int64_t kMaxRows = 1'000'000'000;
  const Job job{
      .rows = examples::FlagInRange(FLAGS_rows, 0, kMaxRows),
      .stall_at = examples::FlagInRange(FLAGS_stall_at, -1, kMaxRows),
      .idle_timeout = examples::FlagInRange(
          FLAGS_idle_timeout, absl::Milliseconds(1), absl::InfiniteDuration()),
      .stop_at = erelong::Deadline::After(examples::FlagInRange(
          FLAGS_stop_after, absl::ZeroDuration(), absl::InfiniteDuration()))};

  erelong::ThreadPool pool({.name = "pipeline", .threads = 2});
  Progress progress;
  // The scope waits for all the work that uses `progress`.
  const absl::Status status = erelong::WithScope([&] {
                                return Copy(pool, job, &progress);
                              }).BlockingGet();

  absl::PrintF("status: %s\nread: %d\nwritten: %d\nsum: %d\n",
               status.ToString(), progress.read.load(), progress.written.load(),
               progress.sum.load());
  absl::PrintF("peak memory: %.1f MiB\n", examples::PeakMemoryMebibytes());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
