// What Linux says of this process.

#ifndef ERELONG_EXAMPLES_SUPPORT_PROCESS_H_
#define ERELONG_EXAMPLES_SUPPORT_PROCESS_H_

#include <string>

namespace examples {

int ThreadCount();

double PeakMemoryMebibytes();

// The ID and name of the calling thread.
std::string ThisThread();

}  // namespace examples

#endif  // ERELONG_EXAMPLES_SUPPORT_PROCESS_H_
