#include <cstdlib>

#include "absl/flags/flag.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "examples/search/search.h"
#include "examples/support/command_line.h"

ABSL_FLAG(absl::Duration, budget, absl::Milliseconds(200),
          "The time for the whole search.");
ABSL_FLAG(int, stuck_shards, 3, "How many shards never answer.");
ABSL_FLAG(absl::Duration, enrichment_latency, absl::Milliseconds(10),
          "How long the snippet takes to fetch.");

int main(int argc, char** argv) {
  examples::Init(argc, argv, "Searches 50 shards under one time budget.");
  using examples::FlagInRange;
  const absl::Duration budget = FlagInRange(FLAGS_budget, {}, absl::Hours(24));
  const examples::Backends backends{
      .stuck_shards = FlagInRange(FLAGS_stuck_shards, 0, examples::kShards),
      .snippet_latency =
          FlagInRange(FLAGS_enrichment_latency, {}, absl::Hours(24))};
  const erelong::ThreadPool pool({.name = "merge", .threads = 2});

  const absl::Time start = absl::Now();
  const absl::StatusOr<examples::Page> page =
      examples::Search(backends, pool, budget).BlockingGet();
  if (!page.ok()) {
    absl::FPrintF(stderr, "%s\n", page.status().ToString());
    return EXIT_FAILURE;
  }
  absl::PrintF(
      "%d of %d shards answered\nbest hit: shard %d, %s\ntook %.0f ms\n",
      page->shards_answered, examples::kShards, page->best.shard, page->snippet,
      absl::ToDoubleMilliseconds(absl::Now() - start));
}
