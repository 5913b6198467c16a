// erelong's side of drivers/whole_request.h.

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/whole_request.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"

namespace erelong::bench {
namespace {

constexpr ContextKey<int64_t> kId;

// How a request gets its scope, id and deadline.
enum class Spelling { kNested, kOneCall };

template <Spelling kSpelling>
class ScopedService {
 public:
  using Promise = erelong::Promise<std::string>;

  ScopedService(Traffic<Promise>& traffic, Place place)
      : traffic_(traffic),
        executor_(place == Place::kPool ? Executor(pool_) : Inline()) {}

  ~ScopedService() {
    Require(scope_.Join().BlockingGet().ok(), "the requests would end");
  }

  void Start(int64_t id) {
    Open(id).Finally(Inline(), [this](absl::StatusOr<int64_t> bytes) {
      traffic_.Finish(bytes.value_or(0));
    });
  }

  static void RunReady() {}
  static void Answer(Promise& call, std::string reply) {
    call.Set(std::move(reply));
  }

 private:
  Future<int64_t> Open(int64_t id) {
    const auto serve = [this] { return Serve(); };
    if constexpr (kSpelling == Spelling::kOneCall) {
      return NewRequest()
          .In(scope_)
          .With(kId, id)
          .Within(kRequestDeadline)
          .Run(serve);
    } else {
      return scope_.Run([&] {
        return WithValue(kId, id,
                         [&] { return WithDeadline(kRequestDeadline, serve); });
      });
    }
  }

  Future<std::string> Call() {
    auto [promise, future] = MakePromise<std::string>();
    traffic_.Call(std::move(promise));
    return std::move(future);
  }

  Future<int64_t> Serve() {
    co_await SwitchTo(executor_);
    const std::string user = co_await Try(Call());
    auto parts = All(Within(Call(), kCallTimeout), Within(Call(), kCallTimeout),
                     Within(Call(), kCallTimeout));
    const auto [a, b, c] = co_await Try(std::move(parts));
    Require(*kId.Get() >= 0, "the request would know its id");
    co_return user.size() + a.size() + b.size() + c.size();
  }

  Traffic<Promise>& traffic_;
  ThreadPool pool_{{.threads = 1}};
  const Executor executor_;
  Scope scope_;
};

const Family kFamily([] {
  constexpr int64_t kRequests = 200'000;
  RegisterWholeRequest<ScopedService<Spelling::kNested>>(kRequests);
  // Not compared, since a service may well nest the three.
  RegisterWholeRequest<ScopedService<Spelling::kOneCall>>(kRequests,
                                                          "/in_one_call");
});

}  // namespace
}  // namespace erelong::bench
