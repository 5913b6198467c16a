// Folly's side of drivers/whole_request.h, with each of its timekeepers.

#include "benchmarks/drivers/whole_request.h"

#include <folly/coro/AsyncScope.h>
#include <folly/coro/BlockingWait.h>
#include <folly/coro/Collect.h>
#include <folly/coro/Promise.h>
#include <folly/coro/Task.h>
#include <folly/coro/Timeout.h>
#include <folly/executors/CPUThreadPoolExecutor.h>
#include <folly/executors/ManualExecutor.h>
#include <folly/futures/HeapTimekeeper.h>
#include <folly/futures/ThreadWheelTimekeeper.h>
#include <folly/io/async/Request.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "benchmarks/drivers/harness.h"

namespace erelong::bench {
namespace {

namespace coro = folly::coro;

struct Id final : folly::RequestData {
  explicit Id(int64_t id) : value(id) {}
  bool hasCallback() override { return false; }

  int64_t value;
};

template <typename Keeper>
class ScopedService {
 public:
  using Promise = coro::Promise<std::string>;

  ScopedService(Traffic<Promise>& traffic, Place place) : traffic_(traffic) {
    if (place == Place::kPool) executor_ = &pool_;
  }

  ~ScopedService() { coro::blockingWait(scope_.joinAsync()); }

  void Start(int64_t id) {
    const folly::RequestContextScopeGuard request;
    folly::RequestContext::get()->setContextData(id_, std::make_unique<Id>(id));
    scope_.add(co_withExecutor(executor_, Request()));
  }

  void RunReady() { this_thread_.drain(); }
  static void Answer(Promise& call, std::string reply) {
    call.setValue(std::move(reply));
  }

 private:
  coro::Future<std::string> Call() {
    auto [promise, future] = coro::makePromiseContract<std::string>();
    traffic_.Call(std::move(promise));
    return std::move(future);
  }

  auto LimitedCall() { return coro::timeout(Call(), kCallTimeout, &keeper_); }

  coro::Task<int64_t> Serve() {
    const std::string user = co_await Call();
    const auto [a, b, c] =
        co_await coro::collectAll(LimitedCall(), LimitedCall(), LimitedCall());
    const auto* id = folly::RequestContext::get()->getContextData(id_);
    Require(static_cast<const Id*>(id)->value >= 0,
            "the request would know its id");
    co_return user.size() + a.size() + b.size() + c.size();
  }

  coro::Task<void> Request() {
    traffic_.Finish(
        co_await coro::timeout(Serve(), kRequestDeadline, &keeper_));
  }

  Traffic<Promise>& traffic_;
  const folly::RequestToken id_{"id"};
  folly::ManualExecutor this_thread_;
  folly::CPUThreadPoolExecutor pool_{1};
  folly::Executor* executor_ = &this_thread_;
  Keeper keeper_;
  coro::CancellableAsyncScope scope_;
};

const Family kFamily([] {
  constexpr int64_t kRequests = 50'000;
  using Heap = ScopedService<folly::HeapTimekeeper>;
  using Wheel = ScopedService<folly::ThreadWheelTimekeeper>;
  RegisterWholeRequest<Heap>(kRequests, ":heap");
  RegisterWholeRequest<Wheel>(kRequests, ":wheel");
});

}  // namespace
}  // namespace erelong::bench
