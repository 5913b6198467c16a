// Builds random graphs of every operator, and completes, times out, cancels and
// drops their parts in a random order. Does the same to coroutines that lend
// their locals and take offered values. A failure names its seed.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/error_handler.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/hedge.h"
#include "erelong/futures/limit.h"
#include "erelong/futures/loop.h"
#include "erelong/futures/retry.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/shared.h"
#include "erelong/futures/simulation.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "tests/compose/support.h"

namespace erelong {
namespace {

// Every value, capture and context holds a copy of one token, so its count of
// owners shows a leak.
using Token = std::shared_ptr<int>;
using Work = Future<Token>;

constexpr ContextKey<std::pair<int, Token>> kLabel;

int CurrentLabel() { return kLabel.Get() != nullptr ? kLabel.Get()->first : 0; }

// The model of one future in the graph.
struct Node {
  // Whether its work may still run uncancelled.
  bool Wanted() const {
    return !over && (consumers.empty() || shielded ||
                     std::ranges::any_of(consumers, &Node::Wanted));
  }

  std::vector<const Node*> consumers;
  // It has a result, or was cancelled or dropped.
  bool over = false;
  bool shielded = false;
};

struct ScopeModel {
  // Nothing may run in a scope that has joined.
  void ExpectUnjoined() const {
    EXPECT_FALSE(joined.valid() && joined.ready());
    if (outer != nullptr) outer->ExpectUnjoined();
  }

  Node* node;
  const ScopeModel* outer;
  Scope scope = {};
  Future<void> joined = {};
};

// Where in the graph an operator is being built.
struct Place {
  Node* node;
  int depth;
  const ScopeModel* scope;
};

class Graph {
 public:
  explicit Graph(uint64_t seed) : random_(seed), simulation_({.seed = seed}) {}

  void Exercise() {
    for (int i = 0; i < 3; ++i) AddRoot(Consumer({nullptr, 0, nullptr}));
    for (int step = Below(40); step > 0; --step) Disturb();

    for (size_t i = 0; i < roots_.size(); ++i) Drop(roots_[i]);
    ExpectCancelsArrived();
    Drain();
    ExpectAllEnded();
  }

 private:
  struct Root {
    Node* node;
    Work work;
  };

  struct Leaf {
    Place place;
    Promise<Token> promise;
    int hooks_run = 0;
  };

  struct Handler {
    bool must_run;
    int runs = 0;
  };

  int Below(size_t bound) { return static_cast<int>(random_() % bound); }
  bool OneIn(int odds) { return Below(odds) == 0; }
  absl::Duration Time() { return Ms(Below(20)); }
  Executor Where() { return OneIn(2) ? Inline() : simulation_.executor(); }

  Result<Token> Outcome() {
    if (OneIn(4)) return absl::UnavailableError("injected");
    return token_;
  }

  // A function that notes its call, and checks the context that it runs under.
  auto Witness(Place place, bool must_run) {
    return
        [handler = &handlers_.emplace_back(must_run), scope = place.scope,
         label = CurrentLabel(), deadline = CurrentDeadline(), token = token_] {
          ++handler->runs;
          EXPECT_EQ(CurrentLabel(), label);
          EXPECT_EQ(CurrentDeadline(), deadline);
          if (scope != nullptr) scope->ExpectUnjoined();
        };
  }

  // The place of a new input of `place`.
  Place Input(Place place) {
    Node& node = nodes_.emplace_back();
    if (place.node != nullptr) node.consumers.push_back(place.node);
    return {&node, place.depth + 1, place.scope};
  }

  // A new root, which belongs to the scope of `place`.
  Place Consumer(Place place) {
    return Input({nullptr, place.depth, place.scope});
  }

  Work Child(Place place) { return Build(Input(place)); }

  std::vector<Work> Children(Place place) {
    std::vector<Work> children(Below(4));
    for (Work& child : children) child = Child(place);
    return children;
  }

  // A function that builds an input when it is called.
  auto LazyChild(Place place) {
    return
        [this, place, token = token_](const auto&...) { return Child(place); };
  }

  // Gives any future the graph's one type.
  template <typename T>
  Work Erase(Future<T> future) {
    return std::move(future).Then(
        Where(), [token = token_](const auto&...) { return token; });
  }

  Work Build(Place place) {
    const bool is_leaf = nodes_.size() > 150 || Below(8) < place.depth - 1;
    Work work = is_leaf ? NewLeaf(place) : NewOperator(place);
    // Not always, so that operators also meet each other directly.
    if (OneIn(2)) return work;
    return std::move(work).Observe(
        Where(), [place, witness = Witness(place, true)](const Result<Token>&) {
          witness();
          place.node->over = true;
        });
  }

  Work NewLeaf(Place place) {
    switch (Below(8)) {
      case 0:
        return Ready(Outcome());
      case 1:
        return Async(Where(), [this, witness = Witness(place, false)] {
          witness();
          return Outcome();
        });
      case 2:
        return OneIn(2) ? Erase(Sleep(Time())) : FailAfter<Token>(Time());
      default:
        return NewPromise(place);
    }
  }

  Work NewPromise(Place place) {
    auto [promise, work] = MakePromise<Token>();
    Leaf& leaf = leaves_.emplace_back(place, promise);
    promise.OnCancel(
        [&leaf, answers = OneIn(2), token = token_](absl::Status why) {
          ++leaf.hooks_run;
          if (answers && Pending(leaf)) Settle(leaf, std::move(why));
        });
    return std::move(work);
  }

  static bool Pending(const Leaf& leaf) { return leaf.place.node != nullptr; }

  // Without a result, it breaks the promise.
  static void Settle(Leaf& leaf, std::optional<Result<Token>> result) {
    if (leaf.place.scope != nullptr) leaf.place.scope->ExpectUnjoined();
    leaf.place.node = nullptr;
    const Promise<Token> promise = std::move(leaf.promise);
    if (result) promise.Set(*std::move(result));
  }

  Work NewOperator(Place place) {
    constexpr std::array kFamilies = {&Graph::NewStage,      &Graph::NewTimeout,
                                      &Graph::NewCombinator, &Graph::NewFanOut,
                                      &Graph::NewLoop,       &Graph::NewContext,
                                      &Graph::NewPolicy};
    return (this->*kFamilies[Below(kFamilies.size())])(place);
  }

  Work NewStage(Place place) {
    Work input = Child(place);
    const int kind = Below(4);
    const auto next = [witness = Witness(place, kind == 0),
                       child = LazyChild(place)](const auto&) {
      witness();
      return child();
    };
    if (kind == 0) return std::move(input).Handle(Where(), next);
    if (kind == 1) return std::move(input).Recover(Where(), next);
    return std::move(input).Then(Where(), next);
  }

  Work NewTimeout(Place place) {
    if (OneIn(3)) return WithDeadline(Time(), LazyChild(place));
    Work input = Child(place);
    return OneIn(2) ? Within(std::move(input), Time())
                    : WithinOr(std::move(input), Time(), token_);
  }

  Work NewCombinator(Place place) {
    std::vector<Work> inputs = Children(place);
    switch (Below(6)) {
      case 0:
        return Erase(All(std::move(inputs)));
      case 1:
        return Erase(AllSettled(std::move(inputs)));
      case 2:
        return Race(std::move(inputs));
      case 3:
        return Any(std::move(inputs));
      case 4:
        return Erase(FirstN(std::move(inputs), Below(3)));
      default:
        return Erase(All(Any(std::move(inputs)), Child(place)));
    }
  }

  // Work with several consumers: `place`, and some new roots.
  Work NewFanOut(Place place) {
    const Place hub = Input(place);
    std::vector<Work> outputs(1 + Below(3));
    if (OneIn(2)) {
      const SharedFuture<Token> shared = Share(Child(hub));
      for (Work& output : outputs) output = shared.future();
    } else {
      for (Work& input : outputs) input = Child(hub);
      outputs = InCompletionOrder(std::move(outputs));
      std::ranges::shuffle(outputs, random_);
    }
    for (Work& output : outputs | std::views::drop(1)) {
      Node* node = Consumer(place).node;
      hub.node->consumers.push_back(node);
      roots_.push_back({node, std::move(output)});
    }
    return std::move(outputs.front());
  }

  Work NewLoop(Place place) {
    if (OneIn(2)) return Coroutine(place);
    if (OneIn(2)) {
      const auto items = std::views::iota(0, Below(5));
      const int limit = 1 + Below(2);
      return Erase(MapConcurrent(Where(), items, limit, LazyChild(place)));
    }
    return Loop(Where(), [this, child = LazyChild(place)] {
      return child().Then(Inline(), [this](const Token& token) {
        return OneIn(2) ? std::optional(token) : std::nullopt;
      });
    });
  }

  Work Coroutine(Place place) {
    const auto at_end = Witness(place, true);
    for (int waits = Below(3); waits > 0; --waits) {
      const auto resumed = Witness(place, true);
      if (OneIn(3)) co_await SwitchTo(Where());
      const Result<Token> ignored = co_await Child(place);
      resumed();
    }
    at_end();
    co_return co_await Try(Child(place));
  }

  Work NewContext(Place place) {
    if (OneIn(3)) {
      return WithValue(kLabel, {1 + Below(1000), token_}, LazyChild(place));
    }
    Place inner = Input(place);
    if (OneIn(2)) {
      inner.node->shielded = true;
      return Shield(LazyChild(inner));
    }
    ScopeModel& model = scopes_.emplace_back(inner.node, place.scope);
    inner.scope = &model;
    return model.scope.Run([this, inner] {
      // Let go, it is wanted until its scope is cancelled.
      const Place detached = Consumer(inner);
      Work work = Child(detached);
      detached_.emplace_back(inner.scope, detached.node);
      if (OneIn(2)) {
        std::move(work).Detach();
      } else {
        std::move(work).Finally(
            Where(), [witness = Witness(inner, true)](const Result<Token>&) {
              witness();
            });
      }
      return Child(inner);
    });
  }

  Work NewPolicy(Place place) {
    const Executor executor = Where();
    const auto call = LazyChild(place);
    switch (Below(4)) {
      case 0:
        return Retry(
            executor,
            {.initial_backoff = Ms(2),
             .attempt_timeout = OneIn(2) ? Ms(5) : absl::InfiniteDuration()},
            call);
      case 1:
        return Hedge(executor, {.delay = Time(), .max_attempts = 3}, call);
      case 2:
        return rate_.Run(executor, call);
      default:
        // The deadline frees a call that waits for a permit of its own caller.
        return WithDeadline(
            Ms(50), [=, this] { return concurrency_.Run(executor, call); });
    }
  }

  void AddRoot(Place place) {
    Work work = Child(place);
    roots_.push_back({place.node, std::move(work)});
  }

  static void Drop(Root& root) {
    root.node->over = true;
    root.work = {};
  }

  void CancelScope(ScopeModel& model) {
    model.node->over = true;
    for (const auto& [scope, node] : detached_) {
      if (scope == &model) node->over = true;
    }
    model.scope.Cancel();
  }

  void Disturb() {
    const int kind = Below(12);
    Root& root = roots_[Below(roots_.size())];
    if (kind == 0) {
      Drop(root);
    } else if (kind == 1 && root.work.valid()) {
      root.node->over = true;
      root.work.Cancel();
    } else if (kind <= 3 && !scopes_.empty()) {
      ScopeModel& model = scopes_[Below(scopes_.size())];
      if (kind == 2) {
        CancelScope(model);
      } else {
        model.joined = model.scope.Join();
      }
    } else if (kind <= 6 || leaves_.empty()) {
      simulation_.Advance(Ms(Below(5)));
    } else if (Leaf& leaf = leaves_[Below(leaves_.size())]; Pending(leaf)) {
      Settle(leaf, OneIn(8) ? std::nullopt : std::optional(Outcome()));
    }
    // Not always, so that the next disturbance may find tasks still queued.
    if (OneIn(2)) ExpectCancelsArrived();
  }

  void ExpectCancelsArrived() {
    simulation_.RunUntilIdle();
    for (const Leaf& leaf : leaves_) {
      if (!Pending(leaf)) continue;
      EXPECT_TRUE(leaf.promise.cancelled() || leaf.place.node->Wanted());
      EXPECT_EQ(leaf.hooks_run, leaf.promise.cancelled() ? 1 : 0);
    }
  }

  // Finishes all the work, and all that starts meanwhile.
  void Drain() {
    size_t settled = 0;
    do {
      for (; settled < leaves_.size(); ++settled) {
        if (Pending(leaves_[settled])) Settle(leaves_[settled], Outcome());
      }
      simulation_.Advance(absl::InfiniteDuration());
    } while (settled < leaves_.size());
  }

  void ExpectAllEnded() {
    for (const Root& root : roots_) {
      EXPECT_TRUE(!root.work.valid() || root.work.ready());
    }
    roots_.clear();
    for (const Handler& handler : handlers_) {
      EXPECT_LE(handler.runs, 1);
      EXPECT_GE(handler.runs, handler.must_run ? 1 : 0);
    }
    for (const Leaf& leaf : leaves_) EXPECT_LE(leaf.hooks_run, 1);
    for (ScopeModel& model : scopes_) EXPECT_TRUE(model.scope.Join().ready());
    EXPECT_EQ(concurrency_.running() + concurrency_.queued() + rate_.queued(),
              0);
    EXPECT_EQ(simulation_.timer().pending(), 0);
    EXPECT_EQ(token_.use_count(), 1);
  }

  std::mt19937_64 random_;
  Simulation simulation_;
  const Token token_ = std::make_shared<int>();
  ConcurrencyLimiter concurrency_{{.max_running = 1, .max_queued = 2}};
  RateLimiter rate_{{.per_second = 100, .max_queued = 2}};
  // Deques, since functions in the graph point into them as they grow.
  std::deque<Node> nodes_;
  std::deque<Handler> handlers_;
  std::deque<ScopeModel> scopes_;
  std::deque<Leaf> leaves_;
  std::deque<Root> roots_;
  std::vector<std::pair<const ScopeModel*, Node*>> detached_;
};

TEST(RandomGraphs, HandlersRunOnceCancelsArriveAndNothingLeaks) {
  // Failures that are dropped or detached are part of the exercise.
  const UnhandledErrorHandler outer =
      SetUnhandledErrorHandler([](const absl::Status&) {});
  for (int seed = 0; seed < Scaled(20'000) && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Graph(seed).Exercise();
  }
  SetUnhandledErrorHandler(outer);
}

// How often the cases that matter came up.
struct Tally {
  int uses_after_giving_up = 0;
  int taken = 0;
  int refused = 0;
  int given_back = 0;
};

constexpr ContextKey<int> kNumber;

// Coroutines that lend a local to random work, and give up on it at random.
class Loans {
 public:
  Loans(uint64_t seed, Tally& tally)
      : random_(seed), simulation_({.seed = seed}), tally_(tally) {}

  void Exercise() {
    for (Future<int>& root : roots_) root = Wrap([&] { return Lender(0); });
    for (int step = Below(30); step > 0; --step) Disturb();
    size_t settled = 0;
    do {
      for (; settled < producers_.size(); ++settled) Settle(settled);
      simulation_.Advance(absl::InfiniteDuration());
    } while (settled < producers_.size());

    for (Future<int>& root : roots_) {
      EXPECT_TRUE(!root.valid() || root.ready());
      root = {};
    }
    EXPECT_THAT(states_, testing::Each(State::kDead));
    for (const Producer& producer : producers_) {
      EXPECT_EQ(producer.homes, producer.offered ? 1 : 0);
    }
    for (Scope& scope : scopes_) EXPECT_TRUE(scope.Join().ready());
  }

 private:
  enum class State : uint8_t { kLent, kLenderResumed, kDead };

  // Its state is kept elsewhere, so a borrower can ask whether it is dead.
  struct Local {
    ~Local() { *state = State::kDead; }

    State* state;
    int uses = 0;
  };

  struct Producer {
    std::optional<Promise<int>> promise;
    // Without a local to write to, it offers its own index.
    Local* local = nullptr;
    const State* state = nullptr;
    bool offered = false;
    int homes = 0;  // How often the value was kept, taken or given back.
  };

  static constexpr int kMaxDepth = 3;
  static constexpr int kFallback = -1;

  int Below(size_t bound) { return static_cast<int>(random_() % bound); }
  bool OneIn(int odds) { return Below(odds) == 0; }
  absl::Duration Time() { return Ms(Below(12)); }
  Executor Where() { return OneIn(2) ? Inline() : simulation_.executor(); }

  int Use(Local* local, const State* state, bool unwanted) {
    EXPECT_EQ(*state, State::kLent);
    if (unwanted) ++tally_.uses_after_giving_up;
    return *state != State::kDead ? ++local->uses : 0;
  }

  // Puts `make()` under operators that pass one of its values on untouched.
  Future<int> Wrap(absl::FunctionRef<Future<int>()> make) {
    const auto inner = [&] { return Wrap(make); };
    switch (Below(14)) {
      case 0:
      case 1:
        return Within(inner(), Time());
      case 2:
        return WithinOr(inner(), Time(), kFallback);
      case 3:
        return WithDeadline(Time(), inner);
      case 4: {
        Future<int> first = inner();
        return Race(std::move(first), OneIn(2) ? make() : Owner());
      }
      case 5:
        return WithScope(inner);
      case 6:
        return WithoutContext(inner);
      case 7:
        return NewRequest()
            .In(scopes_.emplace_back())
            .With(kNumber, 1)
            .Within(Time())
            .Run(inner);
      default:
        return make();
    }
  }

  // Work that borrows nothing, and soon fails or gives the fallback.
  Future<int> Owner() {
    Future<int> failure = FailAfter<int>(Time());
    return WithinOr(std::move(failure), Time(), kFallback);
  }

  Future<int> Produce(Local* local) {
    auto [promise, future] = MakePromise<int>();
    const size_t index = producers_.size();
    producers_.push_back({promise, local, local ? local->state : nullptr});
    if (OneIn(3)) promise.OnCancel([this, index] { Settle(index); });
    return std::move(future);
  }

  Future<int> Borrow(Local& local, int depth) {
    return Wrap([&] { return NewBorrower(local, depth + 1); });
  }

  Future<int> NewBorrower(Local& local, int depth) {
    const auto stage = [this, &local, state = local.state,
                        depth](const auto&...) {
      const int uses = Use(&local, state, !CurrentCancelReason().ok());
      if (*state != State::kLent || OneIn(2)) return Ready(uses);
      return Borrow(local, depth);
    };
    switch (depth > kMaxDepth ? 0 : Below(8)) {
      case 0:
        return Borrowing(Produce(&local));
      case 1:
        return Async(Where(), stage);
      case 2:
        return Owner().Then(Where(), stage);
      case 3:
        return Owner().Handle(Where(), stage);
      case 4: {
        Future<int> first = Borrow(local, depth);
        return All(std::move(first), Owner()).Then(Where(), [](const auto&) {
          return 0;
        });
      }
      case 5:
        return Shield([&] { return Borrow(local, depth); });
      default:
        return Borrower(local, depth);
    }
  }

  Future<int> Borrower(Local& local, int depth) {
    const State* const state = local.state;
    for (int waits = 1 + Below(2); waits > 0; --waits) {
      if (OneIn(3)) co_await SwitchTo(Where());
      Future<int> next = OneIn(3)   ? Taker()
                         : OneIn(4) ? Lender(depth)
                                    : Borrow(local, depth);
      const Result<int> ignored = co_await std::move(next);
      Use(&local, state, !CurrentCancelReason().ok());
      if (*state != State::kLent) break;
    }
    co_return 0;
  }

  Future<int> Lender(int depth) {
    for (int rounds = 1 + Below(2); rounds > 0; --rounds) {
      if (OneIn(3)) co_await SwitchTo(Where());
      Local local{&states_.emplace_back(State::kLent)};
      Future<int> borrower = Borrow(local, depth);
      const int kind = Below(5);
      if (kind == 0) co_await Try(Owner());
      if (kind == 1) borrower.Cancel();
      // The next wait, whatever it is for, outlasts what was dropped.
      if (kind == 2) borrower = Owner();
      if (OneIn(2)) {
        co_await Try(std::move(borrower));
      } else {
        const Result<int> ignored = co_await std::move(borrower);
      }
      *local.state = State::kLenderResumed;
      if (OneIn(2)) const Result<int> ignored = co_await Taker();
    }
    co_return 0;
  }

  Future<int> Taker() {
    Future<int> offered = Wrap([&] { return Produce(nullptr); });
    if (OneIn(3)) co_await Try(Owner());
    const int index = co_await Try(std::move(offered));
    if (index != kFallback) Home(index, tally_.taken);
    co_return 0;
  }

  void Home(size_t index, int& tally) {
    ++producers_[index].homes;
    ++tally;
  }

  void Settle(size_t index) {
    if (!producers_[index].promise) return;
    Producer& producer = producers_[index];
    const Promise<int> promise = *std::exchange(producer.promise, {});
    if (producer.local != nullptr) {
      promise.Set(Use(producer.local, producer.state, promise.cancelled()));
      return;
    }
    producer.offered = true;
    int value = static_cast<int>(index);
    if (!promise.Offer(value, [this](int i) { Home(i, tally_.given_back); })) {
      Home(index, tally_.refused);
    }
  }

  void Disturb() {
    const int kind = Below(12);
    Future<int>& root = roots_[Below(roots_.size())];
    if (kind == 0) {
      root = {};
    } else if (kind == 1 && root.valid()) {
      root.Cancel();
    } else if (kind == 2 && !scopes_.empty()) {
      scopes_[Below(scopes_.size())].Cancel();
    } else if (kind <= 6 || producers_.empty()) {
      simulation_.Advance(Ms(Below(4)));
    } else {
      Settle(producers_.size() - 1 -
             Below(std::min<size_t>(producers_.size(), 6)));
    }
  }

  std::mt19937_64 random_;
  Simulation simulation_;
  Tally& tally_;
  // Deques, since the work points into them as they grow.
  std::deque<State> states_;
  std::deque<Producer> producers_;
  std::deque<Scope> scopes_;
  std::array<Future<int>, 2> roots_;
};

TEST(RandomLoans, NoBorrowerOutlastsItsLoanAndNoOfferIsLost) {
  // Shielded work fails unheard. Anything else would report a loan or a loss.
  const UnhandledErrorHandler outer =
      SetUnhandledErrorHandler([](const absl::Status& error) {
        EXPECT_THAT(error.code(), testing::AnyOf(kCancelled, kDeadlineExceeded))
            << error;
      });
  Tally tally;
  for (int seed = 0; seed < Scaled(5'000) && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Loans(seed, tally).Exercise();
  }
  SetUnhandledErrorHandler(outer);
  EXPECT_GT(tally.uses_after_giving_up, 0);
  EXPECT_GT(tally.taken, 0);
  EXPECT_GT(tally.refused, 0);
  EXPECT_GT(tally.given_back, 0);
}

}  // namespace
}  // namespace erelong
