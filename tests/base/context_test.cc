#include "erelong/base/context.h"

#include <memory>
#include <stdexcept>
#include <utility>

#include "gtest/gtest.h"

namespace erelong::internal {
namespace {

constexpr char kKey = 0;

struct Holder final : Context {
  explicit Holder(std::shared_ptr<int> held)
      : Context(&kKey), value(std::move(held)) {}
  std::shared_ptr<int> value;
};

TEST(Context, ADeepChainIsFoundThroughAndFreedInConstantStack) {
  const auto value = std::make_shared<int>();
  Context::Ref context(new Holder(value));
  const Context* root = context.get();
  for (int i = 0; i < 500'000; ++i) {
    const ScopedContext scope(context.get());
    context.reset(new Context);
  }
  EXPECT_EQ(context->Find(&kKey), root);
  EXPECT_EQ(context->Find(&value), nullptr);
  context.reset();
  EXPECT_EQ(value.use_count(), 1);
}

#ifdef __cpp_exceptions
TEST(Context, AChildWhoseConstructorThrowsReleasesItsParent) {
  struct Throws final : Context {
    Throws() { throw std::runtime_error("no"); }
  };
  const auto value = std::make_shared<int>();
  {
    const Context::Ref parent(new Holder(value));
    const ScopedContext scope(parent.get());
    EXPECT_THROW(Context::Ref(new Throws), std::runtime_error);
  }
  EXPECT_EQ(value.use_count(), 1);
}
#endif

}  // namespace
}  // namespace erelong::internal
