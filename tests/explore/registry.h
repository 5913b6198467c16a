// Makes scenarios into tests. GoogleTest stays out of the instrumented files,
// which are slow enough to compile without it.

#ifndef ERELONG_TESTS_EXPLORE_REGISTRY_H_
#define ERELONG_TESTS_EXPLORE_REGISTRY_H_

#include <source_location>

namespace erelong::explore {

// Returns true, to initialize a variable.
bool RegisterScenario(
    const char* suite, const char* name, int bound, void (*program)(),
    std::source_location site = std::source_location::current());

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_REGISTRY_H_
