#include "tests/spellings/probe.h"

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "erelong/executors/default.h"
#include "erelong/futures/future.h"

namespace erelong::spellings {
namespace {

template <typename Fn>
auto Start(Fn fn) {
  ++tally.starts;
  return Async(tally.suspend ? DefaultExecutor() : Inline(), fn);
}

}  // namespace

Tracked::Tracked(int value) : value_(value) {
  ++tally.constructions;
  tally.alive.insert(this);
}

Tracked& Tracked::operator=(const Tracked& other) {
  if (!tally.alive.contains(this)) ++tally.dead_uses;
  if (this != &other) value_ = other.value();
  return *this;
}

Tracked::~Tracked() {
  ++tally.destructions;
  if (tally.alive.erase(this) == 0) ++tally.dead_uses;
}

int Tracked::value() const {
  if (!tally.alive.contains(this)) ++tally.dead_uses;
  return value_;
}

Future<int> Number(int value) {
  return Start([value] { return value; });
}

Future<bool> Truth(bool value) {
  return Start([value] { return value; });
}

Future<Tracked> Object(int value) {
  return Start([value] { return Tracked(value); });
}

Future<void> Nothing() {
  return Start([] {});
}

Future<int> Failure() {
  return Start([]() -> absl::StatusOr<int> { return absl::AbortedError(""); });
}

bool Yes() { return true; }
bool No() { return false; }

}  // namespace erelong::spellings
