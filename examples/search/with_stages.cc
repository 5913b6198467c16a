// The search as a chain of stages.

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "examples/search/search.h"

namespace examples {

erelong::Future<Page> Search(Backends backends, erelong::Executor pool,
                             absl::Duration budget) {
  const auto deadline = erelong::Deadline::After(budget);

  auto enrich = [backends, deadline](Page page) {
    return erelong::Within(backends.FetchSnippet(page.best), deadline)
        .Handle(erelong::Inline(),
                [page](absl::StatusOr<std::string> snippet) mutable {
                  page.snippet = std::move(snippet).value_or(kNoSnippet);
                  return page;
                });
  };

  // AllSettled() gives every result, where All() would stop at an error.
  return erelong::AllSettled(
             QueryEveryShard(backends, deadline - budget * kReserve))
      .Then(std::move(pool), Merge)
      .Then(erelong::Inline(), enrich);
}

}  // namespace examples
