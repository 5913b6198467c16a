// A search of 50 shards under one time budget. Shards that are late or fail are
// left out, and so is the optional enrichment. Search() is written twice, to
// the same effect: in with_stages.cc and in with_coroutine.cc.
//
//   bazel run //examples:search_fanout
//   bazel run //examples:search_fanout_coroutine -- --enrichment_latency=1s

#ifndef ERELONG_EXAMPLES_SEARCH_SEARCH_H_
#define ERELONG_EXAMPLES_SEARCH_SEARCH_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/timers/deadline.h"

namespace examples {

inline constexpr int kShards = 50;

// The shards must leave this share of the budget for the enrichment.
inline constexpr double kReserve = 0.25;

inline constexpr char kNoSnippet[] = "(no snippet)";

struct Hit {
  int shard = 0;
  int score = 0;
};

struct Page {
  int shards_answered = 0;
  Hit best;
  std::string snippet;
};

// Pretend services, whose waits hold no thread.
struct Backends {
  erelong::Future<Hit> QueryShard(int shard) const;
  erelong::Future<std::string> FetchSnippet(Hit hit) const;

  int stuck_shards = 0;
  absl::Duration snippet_latency;
};

erelong::Future<Page> Search(Backends backends, erelong::Executor pool,
                             absl::Duration budget);

// Each query that is still running at `deadline` is cancelled, and fails.
std::vector<erelong::Future<Hit>> QueryEveryShard(const Backends& backends,
                                                  erelong::Deadline deadline);

// Fails only if no shard answered.
absl::StatusOr<Page> Merge(const std::vector<absl::StatusOr<Hit>>& answers);

}  // namespace examples

#endif  // ERELONG_EXAMPLES_SEARCH_SEARCH_H_
