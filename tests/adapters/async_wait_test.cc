// Asio's coroutines and handlers wait for futures.

#include "erelong/adapters/asio/async_wait.h"

#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "boost/asio/awaitable.hpp"
#include "boost/asio/bind_cancellation_slot.hpp"
#include "boost/asio/bind_executor.hpp"
#include "boost/asio/cancellation_signal.hpp"
#include "boost/asio/co_spawn.hpp"
#include "boost/asio/detached.hpp"
#include "boost/asio/io_context.hpp"
#include "boost/asio/strand.hpp"
#include "boost/asio/use_awaitable.hpp"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "gtest/gtest.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

namespace asio = ::boost::asio;

using AsyncWaitTest = CheckedTest;

TEST_F(AsyncWaitTest, ACoroutineResumesOnItsStrandAndKeepsTheContextRunning) {
  ThreadPool pool({.threads = 1});
  asio::io_context io;
  const auto strand = asio::make_strand(io);
  int sum = 0;
  const auto body = [&]() -> asio::awaitable<void> {
    for (int i = 1; i <= 100; ++i) {
      Future<int> work = Async(pool, [i] { return i; });
      const absl::StatusOr<int> got =
          co_await AsyncWait(std::move(work), asio::use_awaitable);
      EXPECT_TRUE(strand.running_in_this_thread());
      sum += got.value();
    }
    const absl::Status failed =
        co_await AsyncWait(Failed(Boom()), asio::use_awaitable);
    EXPECT_EQ(failed, Boom());
  };
  asio::co_spawn(strand, body(), asio::detached);
  io.run();
  EXPECT_EQ(sum, 5050);
}

TEST_F(AsyncWaitTest, ACancellationFromAsioReachesTheWork) {
  asio::io_context io;
  asio::cancellation_signal signal;
  std::optional<absl::Status> heard;
  AsyncWait(Sleep(absl::Hours(1)),
            asio::bind_cancellation_slot(
                signal.slot(), asio::bind_executor(io, [&](absl::Status end) {
                  heard = std::move(end);
                })));
  signal.emit(asio::cancellation_type::total);
  io.poll();
  EXPECT_EQ(heard, std::nullopt);
  signal.emit(asio::cancellation_type::terminal);
  EXPECT_EQ(heard, std::nullopt);
  io.run();
  EXPECT_TRUE(absl::IsCancelled(heard.value_or(absl::OkStatus())));
}

TEST_F(AsyncWaitTest, DestroyingTheContextEndsTheCoroutineAndCancelsTheWork) {
  Work work;
  bool destroyed = false;
  const auto body = [&]() -> asio::awaitable<void> {
    const auto local = OnDestroy([&] { destroyed = true; });
    const absl::StatusOr<int> got =
        co_await AsyncWait(work.Take(), asio::use_awaitable);
    ADD_FAILURE() << got.status();
  };
  {
    asio::io_context io;
    asio::co_spawn(asio::make_strand(io), body(), asio::detached);
    io.poll();
    EXPECT_FALSE(destroyed);
  }
  EXPECT_TRUE(destroyed);
  EXPECT_TRUE(work.promise.cancelled());
  work.promise.Set(1);
}

}  // namespace
}  // namespace erelong
