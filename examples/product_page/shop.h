// Serves product pages from a cache, a database and two web services.

#ifndef ERELONG_EXAMPLES_PRODUCT_PAGE_SHOP_H_
#define ERELONG_EXAMPLES_PRODUCT_PAGE_SHOP_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/circuit_breaker.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/sync/batcher.h"
#include "erelong/futures/sync/resource_pool.h"
#include "erelong/futures/sync/single_flight.h"
#include "examples/product_page/backends.h"

namespace examples {

struct ProductPage {
  std::string name;
  int64_t cents = 0;
  std::optional<int> stars;  // Absent when the reviews are unavailable.
};

class Shop {
 public:
  // `backends` must outlive the shop.
  Shop(erelong::Executor executor, Backends& backends);

  erelong::Future<ProductPage> Serve(ProductId id, absl::Duration budget);

  // Gives requests `grace` to finish. Call it once, and wait for it before
  // destroying the shop.
  erelong::Future<void> Stop(absl::Duration grace);

 private:
  erelong::Future<ProductPage> Render(ProductId id);
  erelong::Future<int> Stars(ProductId id);
  erelong::Future<Product> ReadThroughCache(ProductId id);
  erelong::Future<Products> Select(std::vector<ProductId> ids);
  erelong::Future<void> RefreshDiscount();

  const erelong::Executor executor_;
  Backends& backends_;
  std::atomic<int> discount_percent_ = 0;
  erelong::ResourcePool<Database::Connection> connections_;
  erelong::Batcher<ProductId, Product> rows_;
  erelong::SingleFlight<ProductId, Product> flights_;
  erelong::CircuitBreaker reviews_;
  erelong::Future<void> refreshing_;
  erelong::Scope requests_;
};

}  // namespace examples

#endif  // ERELONG_EXAMPLES_PRODUCT_PAGE_SHOP_H_
