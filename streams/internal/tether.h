#ifndef ERELONG_STREAMS_INTERNAL_TETHER_H_
#define ERELONG_STREAMS_INTERNAL_TETHER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "erelong/futures/sync/primitives.h"

namespace erelong::streams_internal {

// A shared pointer for a consumer, whose copies mostly come one at a time. Such
// a copy costs no atomic addition, and shares no count with producers.
template <typename T>
class Tether {
 public:
  Tether() = default;
  explicit Tether(std::shared_ptr<T> object)
      : object_(object.get()), anchor_(new Anchor(std::move(object))) {}
  Tether(Tether&& other) noexcept
      : object_(other.object_),
        anchor_(std::exchange(other.anchor_, nullptr)) {}
  Tether& operator=(Tether other) noexcept {
    std::swap(object_, other.object_);
    std::swap(anchor_, other.anchor_);
    return *this;
  }
  ~Tether() {
    // Acq_rel: every holder's use comes before the deletion.
    if (anchor_ != nullptr &&
        anchor_->count.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      Delete(anchor_);
    }
  }

  // Not const, since it is not thread-safe. Acquire: the store must not hide
  // the release of the copy before.
  Tether Copy() {
    if (anchor_->count.load(std::memory_order_acquire) == 1) {
      anchor_->count.store(2, std::memory_order_relaxed);
    } else {
      anchor_->count.fetch_add(1, std::memory_order_relaxed);
    }
    Tether copy;
    copy.object_ = object_;
    copy.anchor_ = anchor_;
    return copy;
  }

  explicit operator bool() const { return anchor_ != nullptr; }
  T* operator->() const { return object_; }

 private:
  struct Anchor : Pooled {
    explicit Anchor(std::shared_ptr<T> held) : object(std::move(held)) {}

    const std::shared_ptr<T> object;
    Atomic<uint32_t> count{1};
  };

  [[gnu::noinline]] static void Delete(Anchor* anchor) { delete anchor; }

  T* object_ = nullptr;
  Anchor* anchor_ = nullptr;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_TETHER_H_
