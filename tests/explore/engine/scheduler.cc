#include "tests/explore/engine/scheduler.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/explore/engine/arena.h"

namespace erelong::explore {
namespace {

constexpr int64_t kStartTime = 1'000'000'000;
constexpr int64_t kSpinTime = 500;
constexpr int kMaxSteps = 50'000;

bool HasEnded(const Scheduler::Thread& thread) {
  return thread.state == Scheduler::State::kEnded;
}

}  // namespace

bool Scheduler::Run(void (*body)(void*), void* argument) {
  now_ = kStartTime;
  idle_time_ = steps_ = thread_count_ = 0;
  Thread parent;
  current_ = &parent;
  current_ = &threads_[Spawn(body, argument)];
  home_.SwitchTo(fibers_[0]);
  return std::ranges::all_of(threads(), HasEnded);
}

void Scheduler::Stop(std::string failure) {
  failure_ = std::move(failure);
  fibers_[current_->id].SwitchTo(home_);
  std::abort();
}

int Scheduler::Choose(int count, int cost) {
  std::array<Search::Option, kMaxThreads> options;
  for (int i = 1; i < count; ++i) options[i].cost = cost;
  const size_t option =
      search_.Choose(std::span(options).first(count)).value_or(0);
  current_->Note(option);
  return static_cast<int>(option);
}

void Scheduler::Step(const void* atomic) {
  if (!current_->fresh) Reschedule(atomic);
  current_->fresh = false;
}

void Scheduler::Spin() { Block(State::kSpinning); }

void Scheduler::Nudge(uint32_t named) {
  for (Thread& thread : threads()) {
    if (thread.state == State::kSpinning && (named >> thread.id & 1) != 0) {
      thread.state = State::kReady;
    }
  }
}

void Scheduler::Sleep(const void* word, int64_t deadline) {
  if (deadline <= now_) return;
  current_->awaited = word;
  current_->deadline = deadline;
  Block(State::kAsleep);
}

void Scheduler::Wake(const void* word, int count) {
  std::array<Thread*, kMaxThreads> sleepers;
  int asleep = 0;
  for (Thread& thread : threads()) {
    if (thread.state == State::kAsleep && thread.awaited == word) {
      sleepers[asleep++] = &thread;
    }
  }
  for (; count > 0 && asleep > 0; --count, --asleep) {
    Thread*& woken = sleepers[count < asleep ? Choose(asleep, /*cost=*/0) : 0];
    woken->state = State::kReady;
    woken->Note(current_->history);
    woken = sleepers[asleep - 1];
  }
}

int Scheduler::Spawn(void (*body)(void*), void* argument) {
  if (thread_count_ == kMaxThreads) Stop("too many threads");
  const int id = thread_count_++;
  Thread& thread = threads_[id] = Thread();
  thread.id = id;
  thread.clock = current_->clock;
  thread.body = body;
  thread.argument = argument;
  thread.history = Mix(current_->history, id);
  current_->Note(thread.history);
  current_->Tick();
  current_->fresh = false;
  thread.Tick();
  fibers_[id].Reset(Arena::StackOf(id), entry_);
  return id;
}

void Scheduler::Join(int id) {
  const Thread& other = threads_[id];
  if (!HasEnded(other)) {
    current_->awaited = &other;
    Block(State::kJoining);
  }
  current_->clock.Join(other.clock);
  current_->Note(other.history);
}

void Scheduler::Exit() {
  for (Thread& thread : threads()) {
    if (thread.state == State::kJoining && thread.awaited == current_) {
      thread.state = State::kReady;
    }
  }
  Block(State::kEnded);
}

void Scheduler::Block(State state) {
  current_->state = state;
  Reschedule(nullptr);
  current_->fresh = true;
}

void Scheduler::Reschedule(const void* atomic) {
  if (++steps_ > kMaxSteps) Stop("livelock:" + DescribeThreads());
  const auto is_ready = [](const Thread& thread) {
    return thread.state == State::kReady;
  };
  current_->Note(static_cast<uint64_t>(current_->state));
  if (std::ranges::none_of(threads(), is_ready)) Unstall();

  std::array<Thread*, kMaxThreads> candidates;
  std::array<Search::Option, kMaxThreads> options;
  size_t count = 0;
  const uint64_t state = HashState();
  const auto offer = [&](Thread& thread, int cost) {
    candidates[count] = &thread;
    options[count++] = {cost, Mix(state, thread.id)};
  };
  const bool preempts = is_ready(*current_);
  if (preempts) offer(*current_, 0);
  for (Thread& thread : threads()) {
    if (is_ready(thread) && &thread != current_) offer(thread, preempts);
  }
  if (Thread* sleeper = FirstToTimeOut()) offer(*sleeper, 1);

  const std::optional<size_t> chosen =
      search_.Choose(std::span(options).first(count), atomic);
  if (!chosen) Stop();
  Thread& next = *candidates[*chosen];
  if (next.state == State::kAsleep) MoveClockTo(next.deadline);
  if (&next == current_) return;
  fibers_[std::exchange(current_, &next)->id].SwitchTo(fibers_[next.id]);
}

// Makes a thread ready, or stops.
void Scheduler::Unstall() {
  // Spinners take turns, since a loop may give up by itself, or watch the
  // clock.
  for (int i = 1; i <= thread_count_; ++i) {
    Thread& thread = threads_[(current_->id + i) % thread_count_];
    if (thread.state != State::kSpinning) continue;
    MoveClockTo(now_ + kSpinTime);
    return Nudge(1U << thread.id);
  }
  if (const Thread* sleeper = FirstToTimeOut()) {
    idle_time_ += sleeper->deadline - now_;
    return MoveClockTo(sleeper->deadline);
  }
  if (std::ranges::all_of(threads(), HasEnded)) Stop();
  Stop("deadlock:" + DescribeThreads());
}

Scheduler::Thread* Scheduler::FirstToTimeOut() {
  Thread* first = nullptr;
  for (Thread& thread : threads()) {
    if (thread.state == State::kAsleep &&
        thread.deadline < (first != nullptr ? first->deadline : kNever)) {
      first = &thread;
    }
  }
  return first;
}

void Scheduler::MoveClockTo(int64_t time) {
  now_ = time;
  for (Thread& thread : threads()) {
    if (thread.state == State::kAsleep && thread.deadline <= now_) {
      thread.state = State::kReady;
    }
  }
}

uint64_t Scheduler::HashState() {
  uint64_t hash = Mix(now_, idle_time_);
  for (const Thread& thread : threads()) {
    hash = Mix(hash, thread.history + static_cast<uint64_t>(thread.state));
  }
  return hash;
}

std::string Scheduler::DescribeThreads() {
  constexpr std::array kVerbs = {"runs", "spins", "sleeps", "joins"};
  std::string text;
  for (const Thread& thread : threads()) {
    if (HasEnded(thread)) continue;
    absl::StrAppend(&text, "\n  thread ", thread.id, " ",
                    kVerbs[static_cast<size_t>(thread.state)], " at ",
                    thread.site.file_name(), ":", thread.site.line());
  }
  return text;
}

}  // namespace erelong::explore
