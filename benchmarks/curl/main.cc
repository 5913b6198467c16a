// The CPU time of a call through HttpClient, beside the same written by hand on
// libcurl's multi interface. The contestants take turns.
//
//   tools/bazelw run -c opt //benchmarks/curl -- [ROUNDS]

#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "benchmarks/curl/workload.h"
#include "benchmarks/drivers/harness.h"
#include "curl/curl.h"

namespace erelong::bench {
namespace {

struct Contestant {
  const char* name;
  void (*run)(const std::string& url, Tally& tally);
  std::vector<double> times = {};

  double median() const { return times[times.size() / 2]; }
};

void Compare(long rounds) {
  Require(rounds > 0, "ROUNDS is a positive number");
  rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const std::string url = StartServer();
  LeaveSingleThreadedMode();
  Require(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK, "libcurl starts");

  Contestant contestants[] = {{"erelong", RunWithErelong},
                              {"by hand, epoll", RunByHandWithEpoll},
                              {"by hand, poll", RunByHandWithPoll}};
  for (long round = 0; round < rounds; ++round) {
    for (Contestant& contestant : contestants) {
      Tally tally;
      contestant.run(url, tally);
      contestant.times.push_back(tally.cpu_us_per_call());
    }
  }
  std::printf("libcurl %s, %d calls in flight, CPU microseconds a call\n",
              curl_version_info(CURLVERSION_NOW)->version, kInFlight);
  for (Contestant& contestant : contestants) {
    std::ranges::sort(contestant.times);
    std::printf("%-16s median %6.2f, from %6.2f to %6.2f\n", contestant.name,
                contestant.median(), contestant.times.front(),
                contestant.times.back());
  }
  std::printf("erelong takes %.2f times the CPU of the better of the others\n",
              contestants[0].median() /
                  std::min(contestants[1].median(), contestants[2].median()));
}

}  // namespace
}  // namespace erelong::bench

int main(int argc, char** argv) {
  erelong::bench::Compare(argc > 1 ? std::strtol(argv[1], nullptr, 10) : 5);
}
