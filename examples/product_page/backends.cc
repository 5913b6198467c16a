#include "examples/product_page/backends.h"

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/timeout.h"

namespace examples {
namespace {

constexpr ProductId kProducts = 1000;

template <typename T>
erelong::Future<T> After(int milliseconds, T reply, bool hangs = false) {
  return erelong::Sleep(hangs ? absl::InfiniteDuration()
                              : absl::Milliseconds(milliseconds))
      .Then(erelong::Inline(),
            [reply = std::move(reply)]() mutable { return std::move(reply); });
}

absl::Status CacheIsDown() { return absl::UnavailableError("no cache"); }

}  // namespace

erelong::Future<std::optional<Product>> Cache::Get(ProductId id) {
  if (down) return erelong::Failed<std::optional<Product>>(CacheIsDown());
  std::optional<Product> product;
  {
    const std::lock_guard lock(mutex_);
    if (entries_.contains(id)) product = entries_[id];
  }
  return After(1, std::move(product));
}

erelong::Future<void> Cache::Put(ProductId id, Product product) {
  if (down) return erelong::Failed(CacheIsDown());
  {
    const std::lock_guard lock(mutex_);
    entries_[id] = std::move(product);
  }
  return erelong::Sleep(absl::Milliseconds(1));
}

erelong::Future<Database::Connection> Database::Connect() {
  ++connects;
  return After(10, Connection{this});
}

erelong::Future<Products> Database::Connection::Select(
    std::vector<ProductId> ids) const {
  Products products;
  for (const ProductId id : ids) {
    if (id < 0 || id >= kProducts) continue;
    products[id] = {.name = absl::StrCat("Product ", id), .cents = 1000 + id};
  }
  ++database->queries;
  database->rows += static_cast<int>(products.size());
  return After(5, std::move(products), database->hangs);
}

erelong::Future<int> Web::Stars(ProductId id) {
  ++review_calls;
  return After(8, static_cast<int>(1 + id % 5), reviews_hang);
}

erelong::Future<int> Web::DiscountPercent() const {
  return After(8, discount_percent.load());
}

}  // namespace examples
