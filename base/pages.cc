#include "erelong/base/pages.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "erelong/base/chore.h"
#include "erelong/base/mutex.h"

namespace erelong::internal {
namespace {

// Address space is kept for reuse.
class Pages {
 public:
  static Pages& Shared() {
    static absl::NoDestructor<Pages> pages;
    return *pages;
  }

  // A program with no thread of its own may fork while the chore has the lock.
  Pages() {
    ABSL_CHECK_EQ(pthread_atfork([] { Shared().mutex_.lock(); },
                                 [] { Shared().mutex_.unlock(); },
                                 [] {
                                   Shared().watched_ = false;
                                   Shared().mutex_.unlock();
                                 }),
                  0);
  }

  char* Take() {
    const std::lock_guard lock(mutex_);
    if (warm_.empty() && cold_.empty()) MapRegion();
    std::vector<char*>& source = warm_.empty() ? cold_ : warm_;
    char* slab = source.back();
    source.pop_back();
    idle_ = std::min(idle_, warm_.size());
    return slab;
  }

  void Return(char* slab) {
    std::unique_lock lock(mutex_);
    warm_.push_back(slab);
    if (warm_.size() <= kReserve || std::exchange(watched_, true)) return;
    lock.unlock();
    if (StartChore("erelong-memory", MonotonicNow() + kIdleLook, Look)) return;
    // With nobody to give them back later, they go now.
    lock.lock();
    watched_ = false;
    idle_ = warm_.size();
    lock.unlock();
    ReleaseIdle();
  }

  void ReleaseIdle() {
    std::unique_lock lock(mutex_);
    const auto surplus =
        static_cast<ptrdiff_t>(std::max(idle_, kReserve) - kReserve);
    std::vector<char*> slabs(warm_.begin(), warm_.begin() + surplus);
    warm_.erase(warm_.begin(), warm_.begin() + surplus);
    idle_ = warm_.size();
    lock.unlock();
    Discard(slabs);
    lock.lock();
    cold_.insert(cold_.end(), slabs.rbegin(), slabs.rend());
  }

 private:
  static constexpr size_t kReserve = (size_t{4} << 20) / kSlabBytes;
  static constexpr size_t kSlabsPerRegion = 64;

  static Nanos Look() {
    Pages& pages = Shared();
    pages.ReleaseIdle();
    const std::lock_guard lock(pages.mutex_);
    pages.watched_ = pages.warm_.size() > kReserve;
    return pages.watched_ ? MonotonicNow() + kIdleLook : kNever;
  }

  // Neighbours go in one call, since each call interrupts the other cores.
  static void Discard(std::vector<char*>& slabs) {
    std::ranges::sort(slabs);
    for (size_t first = 0, end = 0; first < slabs.size(); first = end) {
      do {
        ++end;
      } while (end < slabs.size() && slabs[end] == slabs[end - 1] + kSlabBytes);
      madvise(slabs[first], (end - first) * kSlabBytes, MADV_DONTNEED);
    }
  }

  void MapRegion() {
    // One slab more than is used leaves room to align.
    void* region =
        mmap(nullptr, (kSlabsPerRegion + 1) * kSlabBytes,
             PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ABSL_PCHECK(region != MAP_FAILED) << "erelong: out of memory";
    char* first = static_cast<char*>(region) +
                  -reinterpret_cast<uintptr_t>(region) % kSlabBytes;
    for (size_t i = kSlabsPerRegion; i-- > 0;) {
      cold_.push_back(first + i * kSlabBytes);
    }
  }

  Mutex mutex_;              // Guards the rest.
  std::vector<char*> warm_;  // Still resident. The last came back last.
  std::vector<char*> cold_;  // Address space only.
  size_t idle_ = 0;  // How many of `warm_` have been there since the last look.
  bool watched_ = false;  // The chore is pending.
};

}  // namespace

void* TakeSlab() { return Pages::Shared().Take(); }

void ReturnSlab(void* slab) noexcept {
  Pages::Shared().Return(static_cast<char*>(slab));
}

void ReleaseIdleSlabs() { Pages::Shared().ReleaseIdle(); }

}  // namespace erelong::internal
