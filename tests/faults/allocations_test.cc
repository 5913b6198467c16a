// Counts allocations. The linker sends operator new, and the block pool's slow
// paths, to the functions here. They leave the pool's caches empty, so every
// block takes those paths.

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "erelong/base/block_pool.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "erelong/streams/stream.h"
#include "gtest/gtest.h"

namespace {

std::atomic<int> allocations = 0;

}  // namespace

void* RealNew(size_t) asm("__real__Znwm");
void* CountedNew(size_t) asm("__wrap__Znwm");
void* CountedNew(size_t bytes) {
  ++allocations;
  return RealNew(bytes);
}

void* RealAlignedNew(size_t,
                     std::align_val_t) asm("__real__ZnwmSt11align_val_t");
void* CountedAlignedNew(size_t,
                        std::align_val_t) asm("__wrap__ZnwmSt11align_val_t");
void* CountedAlignedNew(size_t bytes, std::align_val_t alignment) {
  ++allocations;
  return RealAlignedNew(bytes, alignment);
}

void* CountedBlock(size_t) asm(
    "__wrap__ZN7erelong8internal17RefillAndAllocateEm");
void* CountedBlock(size_t size_class) {
  ++allocations;
  return std::aligned_alloc(
      64, (erelong::internal::BlockBytes(size_class) + 63) / 64 * 64);
}

void FreeBlock(void*,
               size_t) asm("__wrap__ZN7erelong8internal12FlushAndFreeEPvm");
void FreeBlock(void* block, size_t /*size_class*/) { std::free(block); }

namespace erelong {
namespace {

constexpr ContextKey<int> kId;

class AllocationsTest : public testing::Test {
 protected:
  // Those of the second call, since the first starts threads.
  template <typename Fn>
  static int Count(Fn fn) {
    fn();
    const int before = allocations;
    fn();
    return allocations - before;
  }

  Future<int> Serve(Future<int> call) {
    co_await SwitchTo(pool_);
    co_return co_await Try(std::move(call)) + *kId.Get();
  }

  // One call under a timeout, answered by this thread.
  template <typename Wrap>
  int CountRequest(Wrap wrap) {
    return Count([&] {
      Promise<int> reply;
      Future<int> request = wrap([&] {
        auto [promise, future] = MakePromise<int>();
        reply = std::move(promise);
        return Serve(Within(std::move(future), absl::Hours(1)));
      });
      reply.Set(1);
      EXPECT_EQ(request.BlockingGet().value_or(0), 8);
    });
  }

  ThreadPool pool_{{.threads = 1}};
  Scope scope_;
};

TEST_F(AllocationsTest, ACallWithAScopeAValueADeadlineACoroutineAndAHop) {
  const int nested = CountRequest([&](auto serve) {
    return scope_.Run([&] {
      return WithValue(kId, 7,
                       [&] { return WithDeadline(absl::Hours(2), serve); });
    });
  });
  const int built = CountRequest([&](auto serve) {
    return NewRequest()
        .In(scope_)
        .With(kId, 7)
        .Within(absl::Hours(2))
        .Run(serve);
  });
  // The requests, the promise, its timeout, the coroutine and its frame.
  EXPECT_EQ(nested, 7);
  EXPECT_EQ(built, 5);
}

TEST_F(AllocationsTest, CancellingAllocatesNothingForEachSource) {
  const auto cancel = [](int promises) {
    Scope scope;
    std::vector<Promise<void>> kept;
    scope
        .Run([&] {
          for (int i = 0; i < promises; ++i) {
            auto [promise, future] = MakePromise<void>();
            kept.push_back(std::move(promise));
            std::move(future).Detach();
          }
        })
        .Detach();
    const int before = allocations;
    scope.Cancel();
    return allocations - before;
  };
  // The list of sources to mark doubles as it grows.
  EXPECT_LE(cancel(1000), cancel(1) + 10);
}

TEST_F(AllocationsTest, AStreamsReadyItemNeedsNone) {
  const auto count = [](int items) {
    return Count([items] {
      StreamOf(std::views::iota(0, items))
          .Map(Inline(), [](int item) { return item + 1; })
          .Filter(Inline(), [](int item) { return item % 2 == 0; })
          .ForEach(Inline(), [](int /*item*/) {})
          .Detach();
    });
  };
  EXPECT_EQ(count(200), count(2));
}

TEST_F(AllocationsTest, AReadyIntNeedsNone) {
  EXPECT_EQ(Count([] { EXPECT_EQ(Ready(7).BlockingGet().value_or(0), 7); }), 0);
}

}  // namespace
}  // namespace erelong
