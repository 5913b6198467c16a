// The search as a coroutine, which reads like blocking code and holds no
// thread.

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "examples/search/search.h"

namespace examples {

erelong::Future<Page> Search(Backends backends, erelong::Executor pool,
                             absl::Duration budget) {
  const auto deadline = erelong::Deadline::After(budget);
  co_await erelong::Try(co_await erelong::SwitchTo(pool));

  // Try() gives the value, or ends the coroutine with the error.
  const std::vector<absl::StatusOr<Hit>> answers =
      co_await erelong::Try(erelong::AllSettled(
          QueryEveryShard(backends, deadline - budget * kReserve)));
  Page page = co_await erelong::Try(Merge(answers));

  // A plain co_await gives the value or the error.
  absl::StatusOr<std::string> snippet =
      co_await erelong::Within(backends.FetchSnippet(page.best), deadline);
  page.snippet = std::move(snippet).value_or(kNoSnippet);
  co_return page;
}

}  // namespace examples
