// Saves and restores the executable's variables, so that the code under test
// needs no help to start each execution afresh, or to run as a fiber.

#ifndef ERELONG_TESTS_EXPLORE_ENGINE_PROCESS_H_
#define ERELONG_TESTS_EXPLORE_ENGINE_PROCESS_H_

#include <ucontext.h>

#include <span>
#include <string>
#include <vector>

namespace erelong::explore {

// Every global and static variable that is linked into the executable.
std::span<char> Globals();

// The name of the function that holds `code`.
std::string FunctionAt(const void* code);

// A thread of control with its own stack and its own thread_local variables.
class Fiber {
 public:
  // Stands for the calling thread, until Reset().
  Fiber();

  // The next switch to this fiber calls `entry`, which must not return.
  void Reset(std::span<char> stack, void (*entry)());

  // This fiber must be the one that is running.
  void SwitchTo(Fiber& next);

 private:
  ucontext_t context_ = {};
  std::vector<char> thread_locals_;
};

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_ENGINE_PROCESS_H_
