// Randomness for jitter and for spreading load. In a Simulation it follows the
// seed, so a run replays exactly. It is not fit for secrets. Thread-safe.
//
//   erelong::Sleep(pause * erelong::RandomFraction());

#ifndef ERELONG_FUTURES_RANDOM_H_
#define ERELONG_FUTURES_RANDOM_H_

#include <cstdint>

namespace erelong {

uint64_t RandomBits();

// Uniform in [0, 1).
double RandomFraction();

}  // namespace erelong

#endif  // ERELONG_FUTURES_RANDOM_H_
