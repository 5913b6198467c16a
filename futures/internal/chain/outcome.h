// A future's result in one word, without its type, so that only the stage that
// uses a value needs to be a template.

#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_OUTCOME_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_OUTCOME_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/futures/result.h"

namespace erelong::internal {

static_assert(sizeof(uintptr_t) == 8, "erelong needs a 64-bit platform");

// The object whose address `word` holds above its three bits of tag.
template <typename T>
T* Untag(uintptr_t word) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<T*>(word & ~uintptr_t{7});
}

template <typename T>
uintptr_t Tag(T* object, uintptr_t tag = 0) {
  return reinterpret_cast<uintptr_t>(object) | tag;
}

struct AnyBox : Pooled {
  virtual ~AnyBox() = default;
};

template <typename T>
struct Box final : AnyBox {
  template <typename... From>
  explicit Box(std::in_place_t, From&&... from)
      : value(std::forward<From>(from)...) {}

  static Box* At(uintptr_t word) {
    return static_cast<Box*>(Untag<AnyBox>(word));
  }

  T value;
};

// Values that travel in the word itself.
template <typename T>
concept Packed = std::is_trivially_copyable_v<T> && sizeof(T) <= 4;

// Whether an error that nobody takes goes to the handler of unhandled errors.
enum class WhenUntaken : uint8_t {
  kReportUnlessCancelled,
  kKeepQuiet,  // It comes from work that was cancelled.
  kReport,     // It comes from shielded work, which cancellation did not reach.
};

class Offering;

// Copied freely, like a pointer. Its owner ends it once: by Held, a Take
// method, Report() or Discard().
class Outcome {
 public:
  // Set in every outcome's word, and in no pointer.
  static constexpr uintptr_t kMark = 1;

  // The success of a Future<void>.
  Outcome() = default;

  static Outcome FromWord(uintptr_t word) { return Outcome(word); }

  // An OK `status` is a mistake, and becomes kInternal.
  static Outcome Error(absl::Status status);

  // The one place that turns a value, Status or StatusOr into an outcome.
  template <typename T, typename From>
  static Outcome Of(From&& from) {
    if constexpr (std::is_same_v<std::remove_cvref_t<From>, absl::Status>) {
      if (std::is_void_v<T> && from.ok()) return {};
      return Error(std::forward<From>(from));
    } else if constexpr (IsResult<From>) {
      if (!from.ok()) return Error(std::forward<From>(from).status());
      return Of<T>(*std::forward<From>(from));
    } else if constexpr (Packed<T>) {
      const T value = std::forward<From>(from);
      uint32_t bits = 0;
      if constexpr (!std::is_empty_v<T>) std::memcpy(&bits, &value, sizeof(T));
      return Outcome(uintptr_t{bits} << 32 | kPacked);
    } else {
      return Make<T>(std::forward<From>(from));
    }
  }

  // The value that a constructor of T makes of `from`.
  template <typename T, typename... From>
  [[gnu::always_inline]] static Outcome Make(From&&... from) {
    if constexpr (Packed<T>) {
      return Of<T>(T(std::forward<From>(from)...));
    } else {
      AnyBox* box = new Box<T>(std::in_place, std::forward<From>(from)...);
      return Outcome(Tag(box, kBoxed));
    }
  }

  // A value that goes to `offering` if it is ended without being taken.
  static Outcome Offered(Offering* offering) {
    return Outcome(Tag(offering, kOffered));
  }

  // The value itself, for one who takes it. Needs an outcome that is ok().
  Outcome Accept() const {
    if (offered()) [[unlikely]] {
      return AcceptOffered();
    }
    return *this;
  }

  // The same, for one who only looks.
  Outcome View() const noexcept;

  uintptr_t word() const { return word_; }
  bool offered() const { return (word_ & kTagMask) == kOffered; }
  bool ok() const { return (word_ & kTagMask) != kFailure; }

  // These need an outcome that is not ok().
  const absl::Status& status() const { return failure().status; }
  absl::Status TakeStatus() const;
  // A copy is never reported on the original's account.
  Outcome CopyError() const;
  // The first choice stands.
  void SetWhenUntaken(WhenUntaken choice) const {
    WhenUntaken& chosen = failure().when_untaken;
    if (chosen == WhenUntaken::kReportUnlessCancelled) chosen = choice;
  }
  // Somebody has seen the error, whatever was chosen.
  void MarkSeen() const { failure().when_untaken = WhenUntaken::kKeepQuiet; }

  template <typename T>
  Result<T> TakeResult() const;

  // Needs an outcome that Accept() gave, and leaves it whole.
  template <typename T>
  static Outcome CopyValue(Outcome original) {
    if constexpr (std::is_void_v<T> || Packed<T>) {
      return original;
    } else {
      return Of<T>(std::as_const(Box<T>::At(original.word_)->value));
    }
  }

  // Ends an outcome that was wanted, and that nobody took.
  void Report() const noexcept {
    if ((word_ & kTagMask) != kPacked) Destroy(/*wanted=*/true);
  }

  // Ends an outcome that is no longer wanted.
  void Discard() const noexcept {
    if ((word_ & kTagMask) != kPacked) Destroy(/*wanted=*/false);
  }

 private:
  struct Failure : Pooled {
    explicit Failure(absl::Status error) : status(std::move(error)) {}

    absl::Status status;
    WhenUntaken when_untaken = WhenUntaken::kReportUnlessCancelled;
  };

  static constexpr uintptr_t kTagMask = 7;
  static constexpr uintptr_t kPacked = kMark;
  static constexpr uintptr_t kBoxed = kMark | 2;
  static constexpr uintptr_t kFailure = kMark | 4;
  static constexpr uintptr_t kOffered = kMark | 6;

  explicit Outcome(uintptr_t word) : word_(word) {}

  Failure& failure() const { return *Untag<Failure>(word_); }
  void Destroy(bool wanted) const noexcept;
  Outcome AcceptOffered() const noexcept;

  // Out of line, so that the path of a value is small enough to inline.
  template <typename T>
  [[gnu::noinline]] Result<T> TakeError() const {
    return TakeStatus();
  }

  uintptr_t word_ = kPacked;
};

// Holds a value that its producer wants to hear of, should nobody take it.
class Offering : public Pooled {
 public:
  explicit Offering(Outcome offered) : value_(offered) {}
  virtual ~Offering() = default;

  virtual Outcome value() noexcept { return value_; }

  // Ends the value. This one reports the loss.
  virtual void GiveBack() noexcept;

 protected:
  Outcome value_;
};

// Owns the value of an outcome that is ok().
template <typename T>
class Held {
 public:
  explicit Held(Outcome outcome) : box_(Box<T>::At(outcome.Accept().word())) {}
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { delete box_; }

  T&& value() { return std::move(box_->value); }

 private:
  Box<T>* box_;
};

template <Packed T>
class Held<T> {
 public:
  explicit Held(Outcome outcome) : value_(Unpack(outcome.Accept())) {}

  T&& value() { return std::move(value_); }

 private:
  static T Unpack(Outcome outcome) {
    const auto bits = static_cast<uint32_t>(outcome.word() >> 32);
    std::array<std::byte, sizeof(T)> bytes;
    std::memcpy(bytes.data(), &bits, sizeof(T));
    return std::bit_cast<T>(bytes);
  }

  T value_;
};

template <typename T>
inline Result<T> Outcome::TakeResult() const {
  if (!ok()) [[unlikely]] {
    return TakeError<T>();
  }
  if constexpr (std::is_void_v<T>) {
    return absl::OkStatus();
  } else {
    // T's move may throw, and handlers must run all the same.
    return Guard(
        [this] { return Result<T>(std::in_place, Held<T>(*this).value()); },
        [](absl::Status thrown) { return Result<T>(std::move(thrown)); });
  }
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_OUTCOME_H_
