// The parts that both forms of Search() share.

#include "examples/search/search.h"

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"

namespace examples {

erelong::Future<Hit> Backends::QueryShard(int shard) const {
  const absl::Duration latency = shard < stuck_shards
                                     ? absl::InfiniteDuration()
                                     : absl::Milliseconds(shard);
  return erelong::Sleep(latency).Then(erelong::Inline(), [shard] {
    return Hit{.shard = shard, .score = kShards - shard};
  });
}

erelong::Future<std::string> Backends::FetchSnippet(Hit hit) const {
  return erelong::Sleep(snippet_latency).Then(erelong::Inline(), [hit] {
    return absl::StrCat("a snippet with a score of ", hit.score);
  });
}

std::vector<erelong::Future<Hit>> QueryEveryShard(const Backends& backends,
                                                  erelong::Deadline deadline) {
  std::vector<erelong::Future<Hit>> queries;
  queries.reserve(kShards);
  for (int shard = 0; shard < kShards; ++shard) {
    // One around each query: one around them all would lose the answers that
    // did come. Unlike Within(), it also shows the deadline to the query, which
    // an RPC client would put on the wire.
    queries.push_back(erelong::WithDeadline(
        deadline, [&] { return backends.QueryShard(shard); }));
  }
  return queries;
}

absl::StatusOr<Page> Merge(const std::vector<absl::StatusOr<Hit>>& answers) {
  Page page;
  for (const absl::StatusOr<Hit>& hit : answers) {
    if (!hit.ok()) continue;
    ++page.shards_answered;
    if (hit->score > page.best.score) page.best = *hit;
  }
  if (page.shards_answered == 0) {
    return absl::UnavailableError("no shard answered");
  }
  return page;
}

}  // namespace examples
