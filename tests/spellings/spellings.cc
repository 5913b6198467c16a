#include "tests/spellings/spellings.h"

#include <array>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/executors/default.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/retry.h"
#include "erelong/futures/timeout.h"
#include "tests/spellings/probe.h"

namespace erelong::spellings {

std::vector<Spelling>& Spellings() {
  static auto* const all = new std::vector<Spelling>;
  return *all;
}

namespace {

// The coroutine takes no parameter, since some faults need an empty frame.
#define SPELLING(name, result, starts)                              \
  Future<int> name();                                               \
  [[maybe_unused]] const bool k##name##IsListed =                   \
      (Spellings().push_back({#name, name, result, starts}), true); \
  Future<int> name()

struct Options {
  int number = 0;
  Tracked object = Tracked(1);
};

int Digits(int tens, int ones) { return 10 * tens + ones; }
Future<int> Read(const Tracked& object) { return Number(object.value()); }
Future<void> Forget(Future<int> number) {
  return std::move(number).Then(Inline(), [](int) {});
}
Future<int> Configure(const Options& options) {
  return Number(options.number + options.object.value());
}

// Statements.

SPELLING(Initializer, 1, 1) {
  const absl::StatusOr<int> number = co_await Number(1);
  co_return number;
}

SPELLING(Returned, 1, 1) { co_return co_await Number(1); }

SPELLING(Discarded, 1, 2) {
  co_await Try(Nothing());
  (co_await Object(2)).IgnoreError();
  co_return 1;
}

SPELLING(NamedFuture, 1, 1) {
  Future<int> number = Number(1);
  co_return co_await std::move(number);
}

SPELLING(BoundToReference, 1, 2) {
  const Tracked& object = co_await Try(Object(1));
  co_await Try(Nothing());
  co_return object.value();
}

SPELLING(Assigned, 2, 1) {
  Tracked object(1);
  object = co_await Try(Object(2));
  co_return object.value();
}

SPELLING(CompoundAssignment, 3, 1) {
  int sum = 1;
  sum += co_await Try(Number(2));
  co_return sum;
}

SPELLING(TwoDeclarators, 12, 2) {
  const int tens = co_await Try(Number(1)), ones = co_await Try(Number(2));
  co_return Digits(tens, ones);
}

SPELLING(StructuredBinding, 12, 2) {
  auto [tens, ones] = co_await Try(All(Number(1), Object(2)));
  co_return Digits(tens, ones.value());
}

// Control flow.

SPELLING(IfWithNoLocal, 1, 1) {
  if (co_await Try(Truth(true))) co_return 1;
  co_return 2;
}

SPELLING(IfWithInitializer, 1, 1) {
  if (auto object = co_await Object(1); object.ok()) co_return object->value();
  co_return 2;
}

SPELLING(ElseIf, 1, 1) {
  if (co_await Try(Truth(true))) {
    co_return 1;
  } else if (co_await Try(Truth(true))) {
    co_return 2;
  }
  co_return 3;
}

SPELLING(WhileWithNoLocal, 1, 3) {
  while (co_await Try(Truth(tally.starts < 2))) {
  }
  co_return 1;
}

SPELLING(DoWhile, 3, 3) {
  int rounds = 0;
  do {
    ++rounds;
  } while (co_await Try(Truth(rounds < 3)));
  co_return rounds;
}

SPELLING(ForWithAllThree, 3, 6) {
  int sum = 0;
  for (int i = co_await Try(Number(1)); co_await Try(Truth(i < 3));
       i = co_await Try(Number(i + 1))) {
    sum += i;
  }
  co_return sum;
}

SPELLING(RangeFor, 3, 2) {
  std::vector<Future<Tracked>> objects;
  objects.push_back(Object(1));
  objects.push_back(Object(2));
  int sum = 0;
  for (const Tracked& object : co_await Try(All(std::move(objects)))) {
    sum += object.value();
  }
  co_return sum;
}

SPELLING(SwitchWithNoLocal, 20, 1) {
  switch (co_await Try(Number(2))) {
    case 2:
      co_return 20;
    default:
      co_return 0;
  }
}

SPELLING(BreakPastALocal, 2, 2) {
  int rounds = 0;
  while (Yes()) {
    const Tracked round(++rounds);
    if (co_await Try(Read(round)) == 2) break;
  }
  co_return rounds;
}

// Several waits in one expression.

SPELLING(SumOfTries, 30, 2) {
  co_return co_await Try(Number(10)) + co_await Try(Number(20));
}

SPELLING(SumOfResults, 30, 2) {
  co_return *(co_await Number(10)) + *(co_await Number(20));
}

SPELLING(SumOfObjects, 30, 2) {
  co_return (co_await Try(Object(10))).value() +
      (co_await Try(Object(20))).value();
}

SPELLING(TwoArguments, 12, 2) {
  co_return Digits(co_await Try(Number(1)), co_await Try(Number(2)));
}

SPELLING(BracedList, 12, 2) {
  const std::array<int, 2> digits = {co_await Try(Number(1)),
                                     co_await Try(Number(2))};
  co_return Digits(digits[0], digits[1]);
}

SPELLING(Nested, 1, 2) { co_return co_await Read(co_await Try(Object(1))); }

SPELLING(Comma, 2, 2) {
  const int last = (co_await Try(Nothing()), co_await Try(Number(2)));
  co_return last;
}

// Errors, which end the coroutine in the middle of a statement.

SPELLING(FailureWithALocal, kFails, 1) {
  const Tracked local;
  co_await Try(Failure());
  co_return co_await Read(local);
}

SPELLING(FailureAfterAnObject, kFails, 2) {
  const std::pair<Tracked, int> pair{co_await Try(Object(1)),
                                     co_await Try(Failure())};
  co_return pair.second;
}

SPELLING(FailureInsideAWait, kFails, 1) {
  co_return co_await Number(co_await Try(Failure()));
}

// Temporaries that live across the wait.

SPELLING(TemporaryArgument, 1, 1) { co_return co_await Read(Tracked(1)); }

SPELLING(BracedArgument, 12, 1) {
  co_return co_await Configure({.number = 10, .object = Tracked(2)});
}

SPELLING(BracedArgumentWithDefault, 11, 1) {
  co_return co_await Configure({.number = 10});
}

SPELLING(CaptureByValue, 1, 1) {
  const Tracked key(1);
  co_return co_await Async(DefaultExecutor(), [key] { return Read(key); });
}

SPELLING(InitCapture, 2, 1) {
  co_return co_await Number(1).Then(Inline(), [key = Tracked(1)](int number) {
    return number + key.value();
  });
}

SPELLING(OptionsAndCapture, 1, 1) {
  const Tracked key(1);
  co_return co_await Retry(DefaultExecutor(), {.max_attempts = 2},
                           [key] { return Read(key); });
}

SPELLING(UnderATimeout, 1, 1) {
  co_return (co_await Try(Within(Object(1), absl::Seconds(1)))).value();
}

SPELLING(CoroutineLambda, 1, 1) {
  const Tracked key(1);
  co_return co_await Async(DefaultExecutor(), [key]() -> Future<int> {
    co_await Try(Nothing());
    co_return key.value();
  });
}

// The conditional operator.

SPELLING(ChoiceOfFutures, 1, 1) {
  co_return co_await (Yes() ? Number(1) : Number(2));
}

SPELLING(ChoiceOfArguments, 2, 1) {
  const Tracked named(2);
  co_return co_await Read(No() ? Tracked(1) : named);
}

SPELLING(ChoiceOnAWait, 1, 1) { co_return co_await Try(Truth(true)) ? 1 : 2; }

SPELLING(ChoiceInInitializer, 1, 1) {
  const int number = Yes() ? co_await Try(Number(1)) : co_await Try(Number(2));
  co_return number;
}

SPELLING(ChoiceInAssignment, 1, 0) {
  const Tracked cached(1);
  Tracked object;
  object = Yes() ? cached : co_await Try(Object(2));
  co_return object.value();
}

SPELLING(ChoiceAsStatement, 1, 1) {
  Yes() ? co_await Try(Nothing()) : co_await Try(Forget(Number(2)));
  co_return 1;
}

SPELLING(ChoiceInReturn, 1, 1) {
  co_return Yes() ? co_await Number(1) : co_await Number(2);
}

SPELLING(ChoiceInArgument, 12, 0) {
  const int number = Digits(1, Yes() ? 2 : co_await Try(Number(3)));
  co_return number;
}

// Short circuits.

SPELLING(AndInIf, 2, 0) {
  if (No() && co_await Try(Truth(true))) co_return 1;
  co_return 2;
}

SPELLING(OrInIf, 1, 1) {
  if (co_await Try(Truth(true)) || co_await Try(Truth(true))) co_return 1;
  co_return 2;
}

SPELLING(AndInInitializer, 0, 0) {
  const bool both = No() && co_await Try(Truth(true));
  co_return both ? 1 : 0;
}

SPELLING(OrInAssignment, 1, 0) {
  bool either = Yes();
  either = either || co_await Try(Truth(false));
  co_return either ? 1 : 0;
}

SPELLING(AndInWhile, 2, 2) {
  int rounds = 0;
  while (rounds < 2 && co_await Try(Truth(true))) ++rounds;
  co_return rounds;
}

SPELLING(OrInFor, 2, 1) {
  int rounds = 0;
  for (; rounds < 2 || co_await Try(Truth(false)); ++rounds) {
  }
  co_return rounds;
}

SPELLING(AndInDoWhile, 2, 1) {
  int rounds = 0;
  do {
    ++rounds;
  } while (rounds < 2 && co_await Try(Truth(true)));
  co_return rounds;
}

SPELLING(AndInReturn, 0, 0) { co_return No() && co_await Try(Truth(true)); }

SPELLING(OrInReturn, 1, 0) { co_return Yes() || co_await Try(Truth(false)); }

SPELLING(AndInArgument, 10, 0) {
  const int number = Digits(1, No() && co_await Try(Truth(true)));
  co_return number;
}

}  // namespace
}  // namespace erelong::spellings
