// Closes a race in the coroutines that g++ 16 generates.
//
// The call that starts a coroutine, and the coroutine itself, each hold a count
// in its frame, and the last to let go destroys the parameters and frees it.
// That count is not atomic, and the call lets go only after the first
// suspension, when another thread may be ending the coroutine. So erelong
// raises the count out of reach of zero, destroys the parameters itself, and
// frees the frame once its future is gone, by when the call has returned.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_FRAME_TAKEOVER_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_FRAME_TAKEOVER_H_

#include <coroutine>
#include <cstddef>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

namespace erelong::internal {

#ifdef __clang__
inline constexpr bool kTakesFramesOver = false;
#else
inline constexpr bool kTakesFramesOver = true;
#endif

// Where a frame has those of its `Declared` parameters that need destroying.
template <typename... Declared>
class FrameParameters {
 public:
  template <typename... Given>
  explicit FrameParameters(const Given&... given) {
    if constexpr (kTakesFramesOver && kAny) {
      copies_ = {(kOwned<Declared> ? std::addressof(given) : nullptr)...};
    }
  }

  // The last one first, as the language does.
  void Destroy() const noexcept {
    if constexpr (kTakesFramesOver && kAny) {
      [this]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        (DestroyAt<sizeof...(Declared) - 1 - kIndex>(), ...);
      }(std::index_sequence_for<Declared...>());
    }
  }

 private:
  template <typename T>
  static constexpr bool kOwned =
      !std::is_reference_v<T> && !std::is_trivially_destructible_v<T>;
  static constexpr bool kAny = (kOwned<Declared> || ...);

  template <size_t kIndex>
  void DestroyAt() const noexcept {
    using T = std::tuple_element_t<kIndex, std::tuple<Declared...>>;
    if constexpr (kOwned<T>) std::destroy_at(std::get<kIndex>(copies_));
  }

  using Copies = std::conditional_t<
      kTakesFramesOver && kAny,
      std::tuple<const std::remove_reference_t<Declared>*...>, std::tuple<>>;
  [[no_unique_address]] Copies copies_;
};

// Raises the count, which g++ keeps just before `first_awaiter`. False if the
// frame is not laid out like that.
bool RaiseFrameCount(void* first_awaiter) noexcept;

// For the await_suspend() of an initial awaiter that has no members. The
// promise has coroutine(), and FrameParameters called `parameters`.
template <typename Promise>
void TakeFrameOver(std::coroutine_handle<Promise> frame,
                   void* first_awaiter) noexcept {
  if (!kTakesFramesOver || !RaiseFrameCount(first_awaiter)) return;
  frame.promise().coroutine().OwnFrame([](void* address) noexcept {
    Promise& promise =
        std::coroutine_handle<Promise>::from_address(address).promise();
    const auto parameters = promise.parameters;
    std::destroy_at(&promise);
    parameters.Destroy();
  });
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_FRAME_TAKEOVER_H_
