// Code with no coroutine of its own works on every compiler, g++ 12 included,
// even if it includes coroutine.h.

#include <optional>
#include <string>
#include <vector>

#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/loop.h"
#include "erelong/futures/retry.h"
#include "erelong/futures/simulation.h"
#include "gtest/gtest.h"

namespace erelong {
namespace {

TEST(NoCoroutine, Loop) {
  Simulation simulation;
  auto grow = [text = std::string()]() mutable -> std::optional<std::string> {
    text += "0123456789";
    return text.size() < 50 ? std::nullopt : std::optional(text);
  };
  EXPECT_EQ(simulation.Await(Loop(simulation.executor(), grow))->size(), 50u);
}

TEST(NoCoroutine, MapConcurrent) {
  Simulation simulation;
  const Executor pool = simulation.executor();
  auto twice = [pool](int number) {
    return Retry(pool, {}, [number] { return 2 * number; });
  };
  EXPECT_EQ(
      *simulation.Await(MapConcurrent(pool, std::vector{1, 2, 3}, 2, twice)),
      (std::vector{2, 4, 6}));
}

}  // namespace
}  // namespace erelong
