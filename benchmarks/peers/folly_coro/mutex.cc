// Folly's side of drivers/mutex.h.

#include "benchmarks/drivers/mutex.h"

#include <folly/coro/AsyncScope.h>
#include <folly/coro/BlockingWait.h>
#include <folly/coro/Mutex.h>
#include <folly/coro/Task.h>
#include <folly/executors/CPUThreadPoolExecutor.h>

#include <cstdint>

#include "benchmarks/drivers/harness.h"

namespace erelong::bench {
namespace {

namespace coro = folly::coro;

class MutexContest {
 public:
  explicit MutexContest(int threads) : pool_(threads) {
    Require(mutex_.try_lock(), "a new mutex would be free");
  }

  void Start(Tally& tally, int64_t rounds) {
    scope_.add(co_withExecutor(&pool_, Count(tally, rounds)));
  }

  void Finish() {
    mutex_.unlock();
    coro::blockingWait(scope_.joinAsync());
  }

 private:
  coro::Task<void> Count(Tally& tally, int64_t rounds) {
    ++tally.started;
    for (int64_t i = 0; i < rounds; ++i) {
      const auto lock = co_await mutex_.co_scoped_lock();
      ++tally.count;
    }
  }

  folly::CPUThreadPoolExecutor pool_;
  coro::Mutex mutex_;
  coro::AsyncScope scope_;
};

const Family kFamily(RegisterMutex<MutexContest>);

}  // namespace
}  // namespace erelong::bench
