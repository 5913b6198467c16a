// Serves a burst of 1,000 pages for 100 products, and stops.

#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/future.h"
#include "examples/product_page/backends.h"
#include "examples/product_page/shop.h"

int main() {
  constexpr int kPages = 1000;
  const erelong::ThreadPool pool({.name = "shop", .threads = 2});
  examples::Backends backends;
  examples::Shop shop(pool, backends);

  std::vector<erelong::Future<examples::ProductPage>> pages;
  pages.reserve(kPages);
  for (int i = 0; i < kPages; ++i) {
    pages.push_back(shop.Serve(i % 100, absl::Seconds(10)));
  }
  absl::Status status = erelong::All(std::move(pages)).BlockingGet().status();
  status.Update(shop.Stop(absl::Seconds(1)).BlockingGet());
  if (!status.ok()) {
    absl::FPrintF(stderr, "%s\n", status.ToString());
    return EXIT_FAILURE;
  }
  const examples::Database& database = backends.database;
  absl::PrintF("%d pages took %d rows, in %d queries over %d connections\n",
               kPages, database.rows.load(), database.queries.load(),
               database.connects.load());
}
