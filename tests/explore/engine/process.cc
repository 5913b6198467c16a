#include "tests/explore/engine/process.h"

#include <link.h>
#include <signal.h>

#include <algorithm>
#include <array>

#include "absl/debugging/symbolize.h"

// From the C runtime and the linker.
extern "C" char data_start[], end[];

namespace erelong::explore {
namespace {

struct ThreadLocals {
  std::span<char> live;
  std::span<const char> initial;  // The rest start as zero.
};

ThreadLocals FindThreadLocals() {
  ThreadLocals found;
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* result) {
        for (const auto& segment :
             std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (segment.p_type != PT_TLS) continue;
          *static_cast<ThreadLocals*>(result) = {
              {static_cast<char*>(module->dlpi_tls_data), segment.p_memsz},
              // NOLINTNEXTLINE(performance-no-int-to-ptr)
              {reinterpret_cast<char*>(module->dlpi_addr + segment.p_vaddr),
               segment.p_filesz}};
        }
        return 1;  // The executable comes first.
      },
      &found);
  return found;
}

// Of the main thread, on which every fiber runs.
const ThreadLocals kThreadLocals = FindThreadLocals();

}  // namespace

std::span<char> Globals() { return {data_start, end}; }

std::string FunctionAt(const void* code) {
  std::array<char, 512> name;
  return absl::Symbolize(code, name.data(), name.size()) ? name.data() : "?";
}

Fiber::Fiber() : thread_locals_(kThreadLocals.live.size()) {
  getcontext(&context_);
}

void Fiber::Reset(std::span<char> stack, void (*entry)()) {
  std::ranges::fill(thread_locals_, 0);
  std::ranges::copy(kThreadLocals.initial, thread_locals_.begin());
  context_.uc_stack.ss_sp = stack.data();
  context_.uc_stack.ss_size = stack.size();
  sigemptyset(&context_.uc_sigmask);
  makecontext(&context_, entry, 0);
}

void Fiber::SwitchTo(Fiber& next) {
  std::ranges::copy(kThreadLocals.live, thread_locals_.begin());
  std::ranges::copy(next.thread_locals_, kThreadLocals.live.begin());
  swapcontext(&context_, &next.context_);
}

}  // namespace erelong::explore
