// erelong's side of drivers/mutex.h.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/mutex.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/mutex.h"

namespace erelong::bench {
namespace {

class MutexContest {
 public:
  explicit MutexContest(int threads) : pool_({.threads = threads}) {}

  void Start(Tally& tally, int64_t rounds) {
    tasks_.push_back(Count(tally, rounds));
  }

  void Finish() {
    held_.reset();
    Require(All(std::move(tasks_)).BlockingGet().ok(), "the tasks would end");
  }

 private:
  Future<void> Count(Tally& tally, int64_t rounds) {
    co_await SwitchTo(pool_);
    ++tally.started;
    for (int64_t i = 0; i < rounds; ++i) {
      const Permit lock = co_await Try(mutex_.Lock());
      ++tally.count;
    }
  }

  ThreadPool pool_;
  AsyncMutex mutex_;
  std::optional<Permit> held_ = mutex_.TryLock();
  std::vector<Future<void>> tasks_;
};

const Family kFamily(RegisterMutex<MutexContest>);

}  // namespace
}  // namespace erelong::bench
