#include "examples/product_page/shop.h"

#include <utility>

#include "absl/status/statusor.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/periodic.h"
#include "erelong/futures/timeout.h"

namespace examples {
namespace {

using erelong::Future;
using erelong::Try;
using erelong::Within;

constexpr absl::Duration kCacheTimeout = absl::Milliseconds(50);
constexpr absl::Duration kWebTimeout = absl::Milliseconds(100);
constexpr absl::Duration kQueryTimeout = absl::Seconds(2);

}  // namespace

Shop::Shop(erelong::Executor executor, Backends& backends)
    : executor_(std::move(executor)),
      backends_(backends),
      connections_(executor_, {.max_size = 4},
                   [this] { return backends_.database.Connect(); }),
      rows_(executor_, {.max_size = 50, .max_delay = absl::Milliseconds(2)},
            [this](std::vector<ProductId> ids) {
              return Select(std::move(ids));
            }),
      refreshing_(erelong::Every(
          executor_,
          {.period = absl::Minutes(1), .first_after = absl::ZeroDuration()},
          [this] { return RefreshDiscount(); })) {}

Future<ProductPage> Shop::Serve(ProductId id, absl::Duration budget) {
  return erelong::NewRequest().In(requests_).Within(budget).Run([this, id] {
    return erelong::Async(executor_, [this, id] { return Render(id); });
  });
}

Future<ProductPage> Shop::Render(ProductId id) {
  Future<int> rating = Stars(id);
  const Product product = co_await Try(
      flights_.Run(id, [this, id] { return ReadThroughCache(id); }));
  ProductPage page;
  page.name = product.name;
  page.cents = product.cents * (100 - discount_percent_) / 100;
  const absl::StatusOr<int> stars = co_await std::move(rating);
  if (stars.ok()) page.stars = *stars;
  co_return page;
}

Future<int> Shop::Stars(ProductId id) {
  // The timeout is inside the breaker, so that it counts as a failure.
  return reviews_.Run(executor_, [this, id] {
    return Within(backends_.web.Stars(id), kWebTimeout);
  });
}

// A cache that fails only makes the page slower.
Future<Product> Shop::ReadThroughCache(ProductId id) {
  const absl::StatusOr<std::optional<Product>> cached =
      co_await Within(backends_.cache.Get(id), kCacheTimeout);
  if (cached.ok() && cached->has_value()) co_return **cached;
  Product product = co_await Try(rows_.Load(id));
  (co_await Within(backends_.cache.Put(id, product), kCacheTimeout))
      .IgnoreError();
  co_return product;
}

Future<Products> Shop::Select(std::vector<ProductId> ids) {
  auto query = [ids = std::move(ids)](Database::Connection& connection) {
    return connection.Select(ids);
  };
  return Within(connections_.Run(executor_, std::move(query)), kQueryTimeout);
}

Future<void> Shop::RefreshDiscount() {
  discount_percent_ =
      co_await Try(Within(backends_.web.DiscountPercent(), kWebTimeout));
}

// Each part stops before those that it uses.
Future<void> Shop::Stop(absl::Duration grace) {
  co_await Try(requests_.Shutdown(grace));
  refreshing_.Cancel();
  (co_await std::move(refreshing_)).IgnoreError();
  co_await Try(flights_.Close());
  co_await Try(rows_.Close());
  co_await Try(connections_.Close());
}

}  // namespace examples
