// How the explorer sees plain memory. The code under test is compiled with
// -fsanitize=thread, which puts a call before each access, and is linked with
// these functions in place of ThreadSanitizer's. Allocation is replaced too.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "tests/explore/engine/arena.h"
#include "tests/explore/engine/execution.h"
#include "tests/explore/engine/shadow.h"

namespace {

using erelong::explore::Arena;
using erelong::explore::Execution;
using erelong::explore::Use;

// Inlined, like the two below, so that the return address is the program's.
[[gnu::always_inline]] inline void Access(Use use, const void* address,
                                          size_t bytes) {
  if (!Execution::ChecksAccesses()) return;
  if (const Execution::Call call; call) {
    call->Access(use, address, bytes, __builtin_return_address(0));
  }
}

[[gnu::always_inline]] inline void* Allocate(size_t bytes, size_t alignment) {
  if (const Execution::Call call; call) {
    return call->Allocate(bytes, alignment, __builtin_return_address(0));
  }
  void* block = nullptr;
  alignment = std::max(alignment, sizeof block);
  if (posix_memalign(&block, alignment, bytes) != 0) std::abort();
  return block;
}

[[gnu::always_inline]] inline void Free(void* block) {
  if (!Arena::Holds(block)) return std::free(block);
  Execution::Call()->Free(block, __builtin_return_address(0));
}

template <typename T>
T ForeignLoad(const T* address, std::memory_order order) {
  if (const Execution::Call call; call) call->ForeignLoad(address, order);
  return *address;
}

// Returns the old value.
template <typename T, typename Change>
T ForeignUpdate(T* address, std::memory_order order, Change change) {
  if (const Execution::Call call; call) call->ForeignUpdate(address, order);
  return std::exchange(*address, change(*address));
}

}  // namespace

void* operator new(size_t bytes) {
  return Allocate(bytes, __STDCPP_DEFAULT_NEW_ALIGNMENT__);
}
void* operator new(size_t bytes, std::align_val_t alignment) {
  return Allocate(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* block) noexcept { Free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { Free(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  Free(block);
}
void operator delete(void* block, size_t /*bytes*/,
                     std::align_val_t /*alignment*/) noexcept {
  Free(block);
}

// Each execution starts afresh, and so would add its handlers again. None
// forks.
extern "C" int pthread_atfork(void (* /*prepare*/)(), void (* /*parent*/)(),
                              void (* /*child*/)()) noexcept {
  return 0;
}

// The compilers choose these names.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}

#define ERELONG_ACCESS_HOOKS(prefix, bytes)                             \
  void prefix##read##bytes(void* at) { Access(Use::kRead, at, bytes); } \
  void prefix##write##bytes(void* at) { Access(Use::kWrite, at, bytes); }

ERELONG_ACCESS_HOOKS(__tsan_, 1)
ERELONG_ACCESS_HOOKS(__tsan_, 2)
ERELONG_ACCESS_HOOKS(__tsan_, 4)
ERELONG_ACCESS_HOOKS(__tsan_, 8)
ERELONG_ACCESS_HOOKS(__tsan_, 16)
ERELONG_ACCESS_HOOKS(__tsan_unaligned_, 2)
ERELONG_ACCESS_HOOKS(__tsan_unaligned_, 4)
ERELONG_ACCESS_HOOKS(__tsan_unaligned_, 8)
ERELONG_ACCESS_HOOKS(__tsan_unaligned_, 16)

void __tsan_read_range(void* at, size_t bytes) {
  Access(Use::kRead, at, bytes);
}
void __tsan_write_range(void* at, size_t bytes) {
  Access(Use::kWrite, at, bytes);
}

void __tsan_vptr_read(void* at) { Access(Use::kRead, at, sizeof at); }
void __tsan_vptr_update(void* at, void* /*table*/) {
  Access(Use::kWrite, at, sizeof at);
}

void* __tsan_memset(void* to, int byte, size_t bytes) {
  Access(Use::kWrite, to, bytes);
  return std::memset(to, byte, bytes);
}
void* __tsan_memmove(void* to, const void* from, size_t bytes) {
  Access(Use::kRead, from, bytes);
  Access(Use::kWrite, to, bytes);
  return std::memmove(to, from, bytes);
}
[[gnu::alias("__tsan_memmove")]] void* __tsan_memcpy(void* to, const void* from,
                                                     size_t bytes);

// The atomic operations of static initializers and of reference counts.
using Order = std::memory_order;

uint8_t __tsan_atomic8_load(const uint8_t* at, Order order) {
  return ForeignLoad(at, order);
}
uint32_t __tsan_atomic32_load(const uint32_t* at, Order order) {
  return ForeignLoad(at, order);
}
uint64_t __tsan_atomic64_load(const uint64_t* at, Order order) {
  return ForeignLoad(at, order);
}
// Those of a Hint, which order nothing and which only reports read.
void __tsan_atomic8_store(uint8_t* at, uint8_t value, Order /*relaxed*/) {
  *at = value;
}
void __tsan_atomic64_store(uint64_t* at, uint64_t value, Order /*relaxed*/) {
  *at = value;
}
uint32_t __tsan_atomic32_fetch_add(uint32_t* at, uint32_t added, Order order) {
  return ForeignUpdate(at, order, [&](uint32_t old) { return old + added; });
}
uint32_t __tsan_atomic32_compare_exchange_val(uint32_t* at, uint32_t expected,
                                              uint32_t desired, Order order,
                                              Order /*on_failure*/) {
  return ForeignUpdate(
      at, order, [&](uint32_t old) { return old == expected ? desired : old; });
}
bool __tsan_atomic32_compare_exchange_weak(uint32_t* at, uint32_t* expected,
                                           uint32_t desired, Order order,
                                           Order on_failure) {
  const uint32_t old = __tsan_atomic32_compare_exchange_val(
      at, *expected, desired, order, on_failure);
  return std::exchange(*expected, old) == old;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
