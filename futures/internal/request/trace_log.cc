#include "erelong/futures/internal/request/trace_log.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <mutex>
#include <string_view>
#include <utility>

#include "erelong/base/thread_state.h"
#include "erelong/futures/internal/chain/chain.h"
#include "erelong/futures/internal/chain/source.h"

namespace erelong::internal {
namespace {

constinit thread_local TraceLog::Running running;

pid_t ThisThread() { return static_cast<pid_t>(syscall(SYS_gettid)); }

// The end of `chain`, if that has begun a step. Anything else could be mistaken
// for an earlier waiter at the same address.
const Continuation* WaiterAtEnd(Chain chain) {
  if (chain.empty()) return nullptr;
  const bool began =
      chain.ends_in_stage() ||
      (chain.source()->kind() == Source::Kind::kCoroutine && !chain.ready());
  return began ? chain.tail() : nullptr;
}

}  // namespace

TraceLog::TraceLog(size_t capacity)
    : capacity_(
          std::min<size_t>(capacity, std::numeric_limits<Step>::max() - 1)),
      records_(1) {}

TraceLog::Step TraceLog::Begin(const Wait& wait) noexcept {
  const Continuation* const awaited = WaiterAtEnd(wait.awaited);
  Record record = {.role = wait.role,
                   .site = wait.site,
                   .waiting_thread = ThisThread(),
                   .previous = wait.previous,
                   .starter = running.log == this ? running.step : 0,
                   .began = MonotonicNow()};
  const std::lock_guard lock(lock_);
  if (records_.size() > capacity_) {
    ++dropped_;
    return 0;
  }
  if (const auto found = latest_.find(awaited); found != latest_.end())
    record.awaited = found->second;
  const auto step = static_cast<Step>(records_.size());
  if (wait.waiter != nullptr) latest_[wait.waiter] = step;
  records_.push_back(record);
  return step;
}

void TraceLog::Arrive(Step step) noexcept {
  const Nanos now = MonotonicNow();
  const std::lock_guard lock(lock_);
  records_[step].arrived = now;
}

void TraceLog::Start(Step step, const Executor& executor) noexcept {
  // What an executor refused runs elsewhere.
  const bool there = BackendOf(executor) == thread_state.executor;
  const std::string_view name = there ? executor.name() : Inline().name();
  const pid_t thread = ThisThread();
  const Nanos now = MonotonicNow();
  const std::lock_guard lock(lock_);
  Record& record = records_[step];
  record.running_thread = thread;
  record.started = now;
  auto known = executors_.find(name);
  if (known == executors_.end()) known = executors_.emplace(name).first;
  record.executor = &*known;
  record.interrupted = std::exchange(running, {this, step});
}

void TraceLog::End(Step step) noexcept {
  const Nanos now = MonotonicNow();
  const std::lock_guard lock(lock_);
  Record& record = records_[step];
  if (record.ended != 0) return;
  record.ended = now;
  if (record.started != 0) running = record.interrupted;
}

std::vector<TraceLog::Record> TraceLog::Copy() const {
  std::unique_lock lock(lock_);
  const size_t size = records_.size();
  lock.unlock();
  std::vector<Record> copy(size);
  // One at a time, so that the traced work is not held up.
  for (size_t i = 0; i < size; ++i) {
    const std::lock_guard each(lock_);
    copy[i] = records_[i];
  }
  return copy;
}

size_t TraceLog::dropped() const {
  const std::lock_guard lock(lock_);
  return dropped_;
}

}  // namespace erelong::internal
