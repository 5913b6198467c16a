// Permit: one place in a Semaphore, or the lock of an AsyncMutex.

#ifndef ERELONG_FUTURES_SYNC_INTERNAL_PERMIT_H_
#define ERELONG_FUTURES_SYNC_INTERNAL_PERMIT_H_

#include <utility>

namespace erelong {
namespace sync_internal {
class Permits;
}  // namespace sync_internal

// Goes back when it is destroyed, on any thread. It may outlive the object that
// it came from.
class [[nodiscard("a permit is released when it is destroyed")]] Permit {
 public:
  // Holds nothing.
  Permit() = default;
  Permit(Permit&& other) noexcept
      : permits_(std::exchange(other.permits_, nullptr)) {}
  Permit& operator=(Permit other) noexcept {
    std::swap(permits_, other.permits_);
    return *this;
  }
  ~Permit() { Release(); }

  // Gives it back now, if it is held. The next waiter's inline stages run here.
  void Release() {
    if (held()) GiveBack(*std::exchange(permits_, nullptr));
  }

  bool held() const { return permits_ != nullptr; }

 private:
  friend class sync_internal::Permits;

  explicit Permit(sync_internal::Permits* permits) : permits_(permits) {}

  static void GiveBack(sync_internal::Permits& permits) noexcept;

  sync_internal::Permits* permits_ = nullptr;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SYNC_INTERNAL_PERMIT_H_
