#include "erelong/futures/internal/policies/occupancy.h"

#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/context.h"
#include "erelong/base/thread_state.h"
#include "erelong/futures/internal/membership.h"

namespace erelong::internal {
namespace {

// The context of one call. Its group lists the work that the call started, and
// passes on the cancellation of the caller's scope.
class CallContext final : public Context {
 public:
  // Another call's context adds nothing to inherit. Skipping it keeps calls
  // that start each other from piling contexts up.
  static Ref Make() {
    const Context* parent = thread_state.context;
    if (parent != nullptr && parent->Find(&kKey) == parent) {
      parent = static_cast<const CallContext*>(parent)->inherited_;
    }
    const ScopedContext scoped(parent);
    return Ref(new CallContext);
  }

 private:
  static constexpr char kKey = 0;

  CallContext() : Context(&kKey) {
    if (settings.group != nullptr) in_scope_.emplace(*settings.group, *group_);
    settings.group = static_cast<CancelGroup*>(group_.get());
  }

  const Context* const inherited_ = thread_state.context;
  const SourceRef group_{new CancelGroup};
  std::optional<Enrollment> in_scope_;
};

// Destroyed from the bottom up, so that the permit is free before an outer
// limiter or a scope hears that the work has ended.
struct Occupancy {
  Context::Ref context;
  // Cancelled and unset, so that to an outer limiter it is abandoned work.
  std::optional<Promise<void>> notice;
  Permit permit;
};

// Ends `occupancy`, once none of the call's work is cancelled and unfinished.
void Vacate(Occupancy occupancy) {
  struct Lingering {
    // What has ended may have started more.
    ~Lingering() {
      if (occupancy) Vacate(*std::move(occupancy));
    }

    std::optional<Occupancy> occupancy;
  };
  std::shared_ptr<Lingering> lingering;
  occupancy.context->settings.group->LendToCancelled([&] {
    if (!lingering) lingering = std::make_shared<Lingering>();
    return lingering;
  });
  if (!lingering) return;
  if (!occupancy.notice) occupancy.notice = MakePromise<void>().first;
  lingering->occupancy.emplace(std::move(occupancy));
}

}  // namespace

Future<Opaque> Occupy(Permit&& permit, Job&& job) {
  Occupancy occupancy = {CallContext::Make(), std::nullopt, std::move(permit)};
  Future<Opaque> work = Async(
      std::move(job.executor),
      [context = occupancy.context.get(), fn = std::move(job.fn)]() mutable {
        const ScopedContext scoped(context);
        return fn();
      },
      job.site);
  return ObserveStatus(std::move(work), [occupancy = std::move(occupancy)](
                                            const absl::Status&) mutable {
    Vacate(std::move(occupancy));
  });
}

}  // namespace erelong::internal
