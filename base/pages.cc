#include "erelong/base/pages.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/base/thread_annotations.h"
#include "absl/log/absl_check.h"
#include "erelong/base/chore.h"
#include "erelong/base/mutex.h"
#include "erelong/base/scoped_lock.h"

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
                                 [] { Shared().UnlockInChild(); }),
                  0);
  }

  char* Take() {
    const ScopedLock lock(mutex_);
    if (warm_.empty() && cold_.empty()) MapRegion();
    std::vector<char*>& source = warm_.empty() ? cold_ : warm_;
    char* slab = source.back();
    source.pop_back();
    idle_ = std::min(idle_, warm_.size());
    return slab;
  }

  void Return(char* slab) {
    ScopedLock lock(mutex_);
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
    ScopedLock lock(mutex_);
    ABSL_DCHECK_LE(idle_, warm_.size());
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

  // The fork took the lock, and left the chore's thread behind.
  void UnlockInChild() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    watched_ = false;
    mutex_.unlock();
  }

  static Nanos Look() {
    Pages& pages = Shared();
    pages.ReleaseIdle();
    const ScopedLock lock(pages.mutex_);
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

  void MapRegion() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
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

  Mutex mutex_;
  // Still resident. The last came back last.
  std::vector<char*> warm_ ABSL_GUARDED_BY(mutex_);
  std::vector<char*> cold_ ABSL_GUARDED_BY(mutex_);  // Address space only.
  // How many of `warm_` have been there since the last look.
  size_t idle_ ABSL_GUARDED_BY(mutex_) = 0;
  bool watched_ ABSL_GUARDED_BY(mutex_) = false;  // The chore is pending.
};

}  // namespace

void* TakeSlab() { return Pages::Shared().Take(); }

void ReturnSlab(void* slab) noexcept {
  Pages::Shared().Return(static_cast<char*>(slab));
}

void ReleaseIdleSlabs() { Pages::Shared().ReleaseIdle(); }

}  // namespace erelong::internal
