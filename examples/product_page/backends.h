// Pretend backends for the product page. Each answers after a delay.

#ifndef ERELONG_EXAMPLES_PRODUCT_PAGE_BACKENDS_H_
#define ERELONG_EXAMPLES_PRODUCT_PAGE_BACKENDS_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "erelong/futures/future.h"

namespace examples {

using ProductId = int64_t;

struct Product {
  std::string name;
  int64_t cents = 0;
};

using Products = absl::flat_hash_map<ProductId, Product>;

// Stands in for Redis.
class Cache {
 public:
  erelong::Future<std::optional<Product>> Get(ProductId id);
  erelong::Future<void> Put(ProductId id, Product product);

  std::atomic<bool> down = false;

 private:
  std::mutex mutex_;
  Products entries_;
};

// Stands in for PostgreSQL. It has the products from 0 to 999.
struct Database {
  struct Connection {
    erelong::Future<Products> Select(std::vector<ProductId> ids) const;

    Database* database;
  };

  erelong::Future<Connection> Connect();

  std::atomic<int> connects = 0;
  std::atomic<int> queries = 0;
  std::atomic<int> rows = 0;
  std::atomic<bool> hangs = false;
};

// Stands in for two HTTP services.
struct Web {
  erelong::Future<int> Stars(ProductId id);
  erelong::Future<int> DiscountPercent() const;

  std::atomic<int> review_calls = 0;
  std::atomic<bool> reviews_hang = false;
  std::atomic<int> discount_percent = 0;
};

struct Backends {
  Cache cache;
  Database database;
  Web web;
};

}  // namespace examples

#endif  // ERELONG_EXAMPLES_PRODUCT_PAGE_BACKENDS_H_
