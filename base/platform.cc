#include "erelong/base/platform.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace erelong::internal {
namespace {

struct Launch {
  std::string name;
  absl::AnyInvocable<void() &&> body;
};

void* RunThread(void* argument) {
  constexpr size_t kMaxNameBytes = 15;
  const std::unique_ptr<Launch> launch(static_cast<Launch*>(argument));
  pthread_setname_np(pthread_self(),
                     launch->name.substr(0, kMaxNameBytes).c_str());
  std::move(launch->body)();
  return nullptr;
}

}  // namespace

void WaitWhile(Atomic<uint32_t>& word, uint32_t expected, Nanos deadline) {
  const timespec until = {.tv_sec = deadline / 1'000'000'000,
                          .tv_nsec = deadline % 1'000'000'000};
  // The bitset form takes an absolute time on the monotonic clock.
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
          deadline == kNever ? nullptr : &until, nullptr,
          FUTEX_BITSET_MATCH_ANY);
}

void Wake(Atomic<uint32_t>* word, int count) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
}

void Backoff(int attempt) {
  constexpr int kSpins = 64;
  constexpr int kYields = 16;
  if (attempt < kSpins) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  } else if (attempt < kSpins + kYields) {
    sched_yield();
  } else {
    // A yield never hands the core to a thread of lower priority.
    usleep(50);
  }
}

int UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  // The machine has more cores than a cpu_set_t holds.
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

absl::StatusOr<Thread> Thread::Start(std::string name,
                                     absl::AnyInvocable<void() &&> body) {
  auto* launch = new Launch{std::move(name), std::move(body)};
  pthread_t handle;
  const int error = pthread_create(&handle, nullptr, RunThread, launch);
  if (error == 0) return Thread(handle);
  const std::unique_ptr<Launch> unused(launch);
  return absl::ErrnoToStatus(
      error, absl::StrCat("cannot start thread \"", unused->name, "\""));
}

void Thread::Join() const { pthread_join(handle_, nullptr); }

void Thread::Detach() const { pthread_detach(handle_); }

bool Thread::IsCurrent() const {
  return pthread_equal(handle_, pthread_self()) != 0;
}

}  // namespace erelong::internal
