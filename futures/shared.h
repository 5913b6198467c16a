// SharedFuture: many consumers of one result.
//
//   erelong::SharedFuture<Config> config = erelong::Share(LoadConfig());
//   erelong::Within(config.future(), absl::Seconds(1)).Then(pool, Apply);
//
// Each consumer gets a copy of the result. One that is cancelled fails at once
// and takes its memory along; the others go on. The producer is cancelled when
// the last consumer leaves, and a live SharedFuture counts as one. To keep one
// request's deadline from failing work that others share, use
// Share(WithoutContext(fn)).
//
// Its const methods are thread-safe.

#ifndef ERELONG_FUTURES_SHARED_H_
#define ERELONG_FUTURES_SHARED_H_

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include "erelong/futures/future.h"
#include "erelong/futures/internal/combining/share_state.h"

namespace erelong {

template <FutureValue T>
class SharedFuture {
  static_assert(std::is_void_v<T> || std::copy_constructible<T>,
                "Share() copies the value to each consumer; share a "
                "std::shared_ptr to a value that cannot be copied");

 public:
  // An empty handle, to be assigned later.
  SharedFuture() = default;
  explicit SharedFuture(Future<T> future)
      : handle_(std::make_shared<internal::ShareHandle>(
            internal::Access::Release(std::move(future)),
            internal::Outcome::CopyValue<T>)) {}

  // A new consumer's own future.
  Future<T> future() const {
    return internal::Access::Wrap<T>(handle().NewConsumer());
  }

  bool ready() const { return handle().ready(); }

  // False if it is empty or was moved from. Any other use then stops the
  // program.
  bool valid() const { return handle_ != nullptr; }

 private:
  const internal::ShareHandle& handle() const {
    if (!valid()) internal::DieOfEmptyShare();
    return *handle_;
  }

  std::shared_ptr<const internal::ShareHandle> handle_;
};

template <FutureValue T>
[[nodiscard("dropping a shared future cancels its work")]] SharedFuture<T>
Share(Future<T> future) {
  return SharedFuture<T>(std::move(future));
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_SHARED_H_
