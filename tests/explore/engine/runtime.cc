#include "tests/explore/engine/runtime.h"

#include "absl/strings/str_cat.h"
#include "tests/explore/engine/execution.h"

namespace erelong::explore {

using Call = Execution::Call;

uint64_t Load(const Cell& cell, std::memory_order order, Site site) {
  return Call(site)->Load(cell, order);
}

void Store(Cell& cell, uint64_t value, std::memory_order order, Site site) {
  Call(site)->Store(cell, value, order);
}

void Destroy(Cell& cell) {
  // A global's turn comes at exit.
  if (const Call call; call) call->Destroy(cell, __builtin_return_address(0));
}

uint64_t BeginUpdate(Cell& cell, Site site) {
  return Call(site)->BeginUpdate(cell);
}

void CommitUpdate(Cell& cell, uint64_t value, std::memory_order order) {
  Call()->CommitUpdate(cell, value, order);
}

void AbandonUpdate(Cell& cell, std::memory_order order) {
  Call()->AbandonUpdate(cell, order);
}

bool FailsSpuriously() {
  return Call()->scheduler().Choose(2, /*cost=*/1) != 0;
}

int64_t Now(Site site) { return Call(site)->Now(); }

void Wait(Cell& cell, uint64_t expected, int64_t deadline, Site site) {
  Call(site)->Wait(cell, expected, deadline);
}

void Wake(const Cell* cell, int count, Site site) {
  Call(site)->Wake(cell, count);
}

void Spin(Site site) { Call(site)->scheduler().Spin(); }

int Spawn(void (*body)(void*), void* argument) {
  return Call()->Spawn(body, argument);
}

void Join(int thread, Site site) { Call(site)->scheduler().Join(thread); }

int CurrentThread() { return Call()->scheduler().current().id; }

int CountThreads() { return Call()->scheduler().thread_count(); }

int64_t IdleTime() {
  const Call call;
  call->scheduler().current().Note(call->scheduler().idle_time());
  return call->scheduler().idle_time();
}

void Require(bool condition, Site site) {
  if (condition) return;
  const Call call;
  call->scheduler().Stop(absl::StrCat("requirement failed at ",
                                      site.file_name(), ":", site.line()));
}

}  // namespace erelong::explore
