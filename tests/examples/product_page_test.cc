#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "examples/product_page/backends.h"
#include "examples/product_page/shop.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

using enum absl::StatusCode;
using examples::ProductPage;
using testing::Each;
using testing::Field;

class ProductPageTest : public SimulatedTest {
 protected:
  ~ProductPageTest() override {
    if (!stopped_) Stop(absl::Seconds(1));
  }

  void Stop(absl::Duration grace) {
    stopped_ = true;
    EXPECT_THAT(shop_.Stop(grace), Succeeds());
  }

  Future<ProductPage> Serve(int id) {
    return shop_.Serve(id, absl::Seconds(5));
  }

  Future<std::vector<ProductPage>> Burst(int count, int products) {
    std::vector<Future<ProductPage>> pages(count);
    for (int i = 0; i < count; ++i) pages[i] = Serve(i % products);
    return All(std::move(pages));
  }

  bool stopped_ = false;
  examples::Backends backends_;
  examples::Shop shop_{queue_, backends_};
};

TEST_F(ProductPageTest, ABurstReadsEachRowOnceAndThenHitsTheCache) {
  EXPECT_THAT(Burst(1000, 100), Succeeds());
  EXPECT_THAT(Burst(1000, 100), Succeeds());
  EXPECT_EQ(backends_.database.rows, 100);
  EXPECT_EQ(backends_.database.queries, 2);
  EXPECT_EQ(backends_.database.connects, 2);
}

TEST_F(ProductPageTest, AHurriedCallerOrAMissingProductFailsAlone) {
  Future<ProductPage> hurried = shop_.Serve(7, Ms(2));
  simulation_.RunUntilIdle();
  Future<ProductPage> patient = Serve(7);
  Future<ProductPage> missing = Serve(5000);
  EXPECT_THAT(hurried, FailsWith(kDeadlineExceeded));
  EXPECT_THAT(missing, FailsWith(kNotFound));
  EXPECT_THAT(patient, SucceedsWith(Field(&ProductPage::name, "Product 7")));
  EXPECT_EQ(backends_.database.queries, 1);
}

TEST_F(ProductPageTest, WorksWithoutTheCache) {
  backends_.cache.down = true;
  EXPECT_THAT(Serve(1), SucceedsWith(Field(&ProductPage::cents, 1001)));
}

TEST_F(ProductPageTest, LeavesOutReviewsThatHangUntilTheyAreBack) {
  backends_.web.reviews_hang = true;
  const auto no_stars = Field(&ProductPage::stars, std::nullopt);
  EXPECT_THAT(Burst(30, 1), SucceedsWith(Each(no_stars)));
  EXPECT_THAT(Burst(30, 1), SucceedsWith(Each(no_stars)));
  EXPECT_EQ(backends_.web.review_calls, 30);
  backends_.web.reviews_hang = false;
  simulation_.Advance(absl::Minutes(1));
  EXPECT_THAT(Serve(2), SucceedsWith(Field(&ProductPage::stars, 3)));
}

TEST_F(ProductPageTest, ReplacesAConnectionWhoseQueryTimedOut) {
  backends_.database.hangs = true;
  EXPECT_THAT(Serve(1), FailsWith(kDeadlineExceeded));
  backends_.database.hangs = false;
  EXPECT_THAT(Serve(1), Succeeds());
  EXPECT_EQ(backends_.database.connects, 2);
}

TEST_F(ProductPageTest, RefreshesTheDiscountInTheBackground) {
  EXPECT_THAT(Serve(0), SucceedsWith(Field(&ProductPage::cents, 1000)));
  backends_.web.discount_percent = 10;
  simulation_.Advance(absl::Minutes(1));
  EXPECT_THAT(Serve(0), SucceedsWith(Field(&ProductPage::cents, 900)));
}

TEST_F(ProductPageTest, StopLetsRequestsFinishAndRefusesNewOnes) {
  Future<ProductPage> page = Serve(1);
  Stop(absl::Seconds(1));
  EXPECT_THAT(page, Succeeds());
  EXPECT_THAT(Serve(1), FailsWith(kUnavailable));
}

TEST_F(ProductPageTest, StopCancelsWhatOutlastsItsGrace) {
  backends_.database.hangs = true;
  Future<ProductPage> page = Serve(1);
  Stop(Ms(100));
  EXPECT_THAT(page, FailsWith(kCancelled));
  EXPECT_EQ(simulation_.elapsed(), Ms(100));
}

}  // namespace
}  // namespace erelong
