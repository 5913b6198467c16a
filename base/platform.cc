#include "erelong/base/platform.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/log/absl_log.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "erelong/base/cpu_quota.h"

namespace erelong::internal {
namespace {

// Room for 8,192 cores, the most that Linux supports.
using CoreSet = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

constinit thread_local int process_wide_scopes = 0;

// Linux keeps these for each thread. The main thread's are what `nice`,
// `taskset` and `chrt` set and show for a process.
void AdoptProcessScheduling(const std::string& name) {
  const pid_t process = getpid();
  CoreSet cores;
  if (sched_getaffinity(process, sizeof cores, cores.data()) == 0) {
    sched_setaffinity(0, sizeof cores, cores.data());
  }
  sched_param priority = {};
  const int policy = sched_getscheduler(process);
  if (policy >= 0 && policy != sched_getscheduler(0) &&
      sched_getparam(process, &priority) == 0) {
    sched_setscheduler(0, policy, &priority);
  }
  errno = 0;
  const int wanted = getpriority(PRIO_PROCESS, process);
  const int own = getpriority(PRIO_PROCESS, 0);
  if (errno == 0 && own != wanted &&
      setpriority(PRIO_PROCESS, 0, wanted) != 0) {
    ABSL_LOG_FIRST_N(WARNING, 1)
        << "erelong: thread \"" << name << "\" keeps the nice value " << own
        << " of the thread that first needed it, since Linux does not let it "
           "take the process's "
        << wanted << "; use it first from a thread of normal priority";
  }
}

struct Launch {
  std::string name;
  bool process_wide;
  absl::AnyInvocable<void() &&> body;
};

void* RunThread(void* argument) {
  constexpr size_t kMaxNameBytes = 15;
  const std::unique_ptr<Launch> launch(static_cast<Launch*>(argument));
  pthread_setname_np(pthread_self(),
                     launch->name.substr(0, kMaxNameBytes).c_str());
  if (launch->process_wide) AdoptProcessScheduling(launch->name);
  std::move(launch->body)();
  return nullptr;
}

}  // namespace

bool HasSteadyCycleCount() {
#if defined(__x86_64__)
  static const bool invariant = [] {
    constexpr unsigned kPowerManagement = 0x80000007;
    constexpr unsigned kInvariantCounter = 1 << 8;
    std::array<unsigned, 4> words = {};
    auto& [a, b, c, d] = words;
    __get_cpuid(kPowerManagement, &a, &b, &c, &d);
    return (d & kInvariantCounter) != 0;
  }();
  return invariant;
#else
  return false;
#endif
}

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
  static const std::optional<int> quota = CpuQuota();
  CoreSet set;
  const int cores =
      sched_getaffinity(getpid(), sizeof set, set.data()) == 0
          ? CPU_COUNT_S(sizeof set, set.data())
          : std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  return std::min(cores, quota.value_or(cores));
}

sigset_t BlockAsyncSignals() {
  sigset_t signals;
  sigfillset(&signals);
  // A thread brings these on itself, or a profiler samples it with them.
  for (const int own : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPIPE, SIGPROF,
                        SIGSEGV, SIGSYS, SIGTRAP, SIGVTALRM, SIGXFSZ}) {
    sigdelset(&signals, own);
  }
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &signals, &before);
  return before;
}

ProcessWideThreads::ProcessWideThreads() { ++process_wide_scopes; }

ProcessWideThreads::~ProcessWideThreads() { --process_wide_scopes; }

absl::StatusOr<Thread> Thread::Start(std::string_view name,
                                     absl::AnyInvocable<void() &&> body) {
  auto* launch =
      new Launch{std::string(name), process_wide_scopes > 0, std::move(body)};
  pthread_t handle;
  // A new thread inherits its creator's mask.
  const sigset_t mask = BlockAsyncSignals();
  const int error = pthread_create(&handle, nullptr, RunThread, launch);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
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
