// What the spellings await and pass around. All of it reports to one tally.

#ifndef ERELONG_TESTS_SPELLINGS_PROBE_H_
#define ERELONG_TESTS_SPELLINGS_PROBE_H_

#include <set>

#include "erelong/futures/future.h"

namespace erelong::spellings {

struct Tally {
  bool suspend = false;  // Whether operations finish later, or are ready.
  int starts = 0;
  int constructions = 0;
  int destructions = 0;
  int dead_uses = 0;  // Of a Tracked that was never constructed, or is gone.
  std::set<const void*> alive;
};

inline Tally tally;

// Owns no memory, so that a second destruction is counted and does not crash.
class Tracked {
 public:
  explicit Tracked(int value = 0);
  Tracked(const Tracked& other) : Tracked(other.value()) {}
  Tracked& operator=(const Tracked& other);
  ~Tracked();

  int value() const;

 private:
  int value_;
};

// Operations. Each call counts as one start.
Future<int> Number(int value);
Future<bool> Truth(bool value);
Future<Tracked> Object(int value);
Future<void> Nothing();
Future<int> Failure();

// Conditions that the compiler cannot fold.
bool Yes();
bool No();

}  // namespace erelong::spellings

#endif  // ERELONG_TESTS_SPELLINGS_PROBE_H_
