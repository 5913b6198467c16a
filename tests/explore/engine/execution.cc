#include "tests/explore/engine/execution.h"

#include <signal.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include "absl/strings/str_cat.h"
#include "tests/explore/engine/process.h"

namespace erelong::explore {
namespace {

constexpr int64_t kMaxAccesses = 10'000'000;
constexpr size_t kCrashStackBytes = size_t{256} << 10;

void HandleCrashes(void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_ONSTACK;
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) {
    sigaction(signal, &action, nullptr);
  }
}

std::string Describe(int thread, Use use, const void* code) {
  constexpr std::array kVerbs = {" reads", " writes", " frees"};
  return absl::StrCat("\n  thread ", thread, kVerbs[static_cast<size_t>(use)],
                      code != nullptr ? " in " + FunctionAt(code)
                                      : " through an atomic operation");
}

}  // namespace

Execution::Execution(Search& search, std::vector<std::string>* trace)
    : search_(search),
      trace_(trace),
      scheduler_(search, RunThread),
      crash_stack_(kCrashStackBytes) {
  // std::shared_ptr uses atomics only once the process has had two threads.
  std::thread([] {}).join();
  const stack_t stack = {.ss_sp = crash_stack_.data(),
                         .ss_flags = 0,
                         .ss_size = crash_stack_.size()};
  sigaltstack(&stack, nullptr);
  HandleCrashes(OnCrash);
  instance_ = this;
  initial_globals_.assign(Globals().begin(), Globals().end());
}

Execution::~Execution() {
  HandleCrashes(SIG_DFL);
  const stack_t none = {.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  sigaltstack(&none, nullptr);
}

std::string Execution::Run(void (*program)()) {
  const bool ended = scheduler_.Run(
      [](void* function) { (*static_cast<void (**)()>(function))(); },
      static_cast<void*>(&program));
  const Arena::Block* leak = ended ? arena_.FindLeak(Globals()) : nullptr;
  std::ranges::copy(initial_globals_, Globals().begin());

  std::string failure = scheduler_.failure();
  if (leak != nullptr) {
    failure = absl::StrCat("leak: ", leak->bytes, " bytes from ",
                           FunctionAt(leak->allocated_by));
  } else if (failure.empty() && !search_.followed()) {
    failure =
        "the schedule does not fit: the program is not deterministic, "
        "or has changed";
  }
  arena_.Clear();
  shadow_.Clear();
  atomics_.Clear();
  foreign_cells_.clear();
  accesses_ = 0;
  return failure;
}

void Execution::RunThread() {
  const Scheduler::Thread& thread = instance_->scheduler_.current();
  watching_ = instance_;
  thread.body(thread.argument);
  Call()->scheduler_.Exit();
}

void Execution::OnCrash(int signal) {
  watching_ = nullptr;
  instance_->scheduler_.Stop(absl::StrCat("crash: ", strsignal(signal)));
}

int Execution::Spawn(void (*body)(void*), void* argument) {
  checks_accesses_ = true;
  return scheduler_.Spawn(body, argument);
}

uint64_t Execution::Load(const Cell& cell, std::memory_order order) {
  BeginStep(cell, /*writes=*/false);
  Actor& actor = scheduler_.current();
  const int age = scheduler_.Choose(atomics_.CountReadable(actor, cell, order),
                                    /*cost=*/1);
  const uint64_t value = atomics_.Read(actor, cell, order, age);
  EndStep(cell, age == 0 ? "loads" : "loads the stale", value);
  return value;
}

void Execution::Store(Cell& cell, uint64_t value, std::memory_order order) {
  BeginStep(cell, /*writes=*/true);
  scheduler_.Nudge(atomics_.Write(scheduler_.current(), cell, value, order,
                                  /*continues=*/false));
  EndStep(cell, "stores", value);
}

void Execution::Destroy(Cell& cell, const void* code) {
  Access(Use::kWrite, &cell, sizeof cell.value, code);
  cell.destroyed = true;
}

uint64_t Execution::BeginUpdate(Cell& cell) {
  BeginStep(cell, /*writes=*/true);
  return cell.value;
}

void Execution::CommitUpdate(Cell& cell, uint64_t value,
                             std::memory_order order) {
  Actor& actor = scheduler_.current();
  atomics_.Read(actor, cell, order);
  scheduler_.Nudge(
      atomics_.Write(actor, cell, value, order, /*continues=*/true));
  EndStep(cell, "updates to", value);
}

void Execution::AbandonUpdate(Cell& cell, std::memory_order order) {
  EndStep(cell, "fails to update",
          atomics_.Read(scheduler_.current(), cell, order));
}

int64_t Execution::Now() {
  scheduler_.Step();
  scheduler_.current().Note(scheduler_.now());
  Trace("reads the time", 0, scheduler_.now());
  return scheduler_.now();
}

void Execution::Wait(Cell& cell, uint64_t expected, int64_t deadline) {
  // Wake() cannot show contention, since its word may be gone.
  search_.NoteContention(&cell);
  BeginStep(cell, /*writes=*/false);
  const uint64_t value =
      atomics_.Read(scheduler_.current(), cell, std::memory_order_relaxed);
  const bool sleeps =
      value == expected && scheduler_.Choose(2, /*cost=*/1) == 0;
  EndStep(cell, sleeps ? "sleeps on" : "does not sleep on", value);
  if (sleeps) scheduler_.Sleep(&cell, deadline);
}

void Execution::Wake(const Cell* cell, int count) {
  scheduler_.Step();
  Trace("wakes up to", 0, count);
  scheduler_.Wake(cell, count);
}

void Execution::ForeignLoad(const void* address, std::memory_order order) {
  const auto found = foreign_cells_.find(address);
  if (found == foreign_cells_.end()) return;
  atomics_.Read(scheduler_.current(), found->second, order);
}

void Execution::ForeignUpdate(const void* address, std::memory_order order) {
  // absl::Status adds references inline and drops them in Abseil's own library.
  if (Arena::Block* block = arena_.Find(address);
      block != nullptr && order == std::memory_order_relaxed) {
    block->counted_unseen = true;
    return;
  }
  scheduler_.Step(address);
  Actor& actor = scheduler_.current();
  Cell& cell = foreign_cells_[address];
  if (atomics_.Contends(actor, cell, /*writes=*/true)) {
    search_.NoteContention(address);
  }
  atomics_.Read(actor, cell, order);
  atomics_.Write(actor, cell, 0, order, /*continues=*/true);
  Access(Use::kRead, address, 1, nullptr);
  actor.Tick();
}

void Execution::Access(Use use, const void* address, size_t bytes,
                       const void* code) {
  if (!Arena::Holds(address)) return;
  if (++accesses_ > kMaxAccesses) {
    scheduler_.Stop("endless loop in " + FunctionAt(code));
  }
  const Actor& actor = scheduler_.current();
  if (const Shadow::Access* earlier =
          shadow_.Record(actor, use, address, bytes, code)) {
    scheduler_.Stop(absl::StrCat(
        earlier->use == Use::kFree ? "use after free:" : "data race:",
        Describe(earlier->thread, earlier->use, earlier->code),
        Describe(actor.id, use, code)));
  }
}

void* Execution::Allocate(size_t bytes, size_t alignment, const void* code) {
  void* block =
      arena_.Allocate(scheduler_.current().id, bytes, alignment, code);
  if (block == nullptr) scheduler_.Stop("out of memory in " + FunctionAt(code));
  return block;
}

void Execution::Free(void* address, const void* code) {
  Arena::Block* block = arena_.Find(address);
  if (block == nullptr || block->start != address || !block->live) {
    scheduler_.Stop("double or invalid free in " + FunctionAt(code));
  }
  block->live = false;
  if (block->counted_unseen) shadow_.Forget(address, block->bytes);
  Access(Use::kFree, address, block->bytes, code);
}

void Execution::BeginStep(const Cell& cell, bool writes) {
  scheduler_.Step(&cell);
  if (cell.destroyed) {
    Trace("finds destroyed", cell.number, cell.value);
    scheduler_.Stop("use after free: an atomic was destroyed");
  }
  if (atomics_.Contends(scheduler_.current(), cell, writes)) {
    search_.NoteContention(&cell);
  }
}

void Execution::EndStep(const Cell& cell, std::string_view verb,
                        uint64_t value) {
  Trace(verb, cell.number, value);
  // As a read, it races only with the atomic's construction and destruction.
  Access(Use::kRead, &cell, sizeof cell.value, nullptr);
  scheduler_.current().Tick();
}

void Execution::Trace(std::string_view verb, uint32_t atomic, uint64_t value) {
  if (trace_ == nullptr) return;
  const Scheduler::Thread& thread = scheduler_.current();
  const std::string_view path = thread.site.file_name();
  trace_->push_back(
      absl::StrCat("thread ", thread.id, "  ", path.substr(path.rfind('/') + 1),
                   ":", thread.site.line(), "  ", verb, " 0x", absl::Hex(value),
                   atomic != 0 ? absl::StrCat(" (atomic ", atomic, ")") : ""));
}

}  // namespace erelong::explore
