// Asio by hand: a timer and a callback, with no futures and no type erasure.

#include <utility>  // First: Asio 1.22 uses std::exchange without it.
//
#include <asio.hpp>
#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "benchmarks/drivers/chains.h"
#include "benchmarks/drivers/completion.h"
#include "benchmarks/drivers/expiry.h"
#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/in_flight.h"
#include "benchmarks/drivers/tasks.h"
#include "benchmarks/drivers/text.h"

namespace erelong::bench {
namespace {

using IoExecutor = asio::io_context::executor_type;
using Timer =
    asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, IoExecutor>;

// A context with its own thread: the contract of a futures library's timer.
struct Threaded {
  static asio::io_context& Shared() {
    static auto* const shared = [] {
      auto* io = new asio::io_context(1);
      std::thread([io, busy = asio::make_work_guard(*io)] {
        io->run();
      }).detach();
      return io;
    }();
    return *shared;
  }

  void Tick() {}
  void CatchUp() { asio::post(io, asio::use_future).get(); }

  asio::io_context& io = Shared();
};

// Asio's best case, which is not thread-safe: no locks, and the caller polls.
struct Unlocked {
  static constexpr unsigned kRequestsPerPoll = 64;

  void Tick() {
    if (++ticks % kRequestsPerPoll == 0) io.poll();
  }
  void CatchUp() { io.poll(); }

  asio::io_context io{ASIO_CONCURRENCY_HINT_UNSAFE};
  asio::executor_work_guard<IoExecutor> busy = asio::make_work_guard(io);
  unsigned ticks = 0;
};

template <typename Context>
struct Request : Context {
  struct State {
    explicit State(asio::io_context& io) : timer(io, kLimit) {}

    Timer timer;
    std::atomic<bool> settled = false;
  };
  using Slot = std::shared_ptr<State>;

  void Start(Slot& slot, Tally& tally) {
    slot = std::make_shared<State>(this->io);
    slot->timer.async_wait([slot, &tally](asio::error_code error) {
      if (!error && !slot->settled.exchange(true)) tally.Add(false);
    });
    this->Tick();
  }

  static bool BeatTimeout(Slot& slot) {
    if (slot->settled.exchange(true)) return false;
    slot->timer.cancel();
    return true;
  }

  static auto StageAndHandler(int value, Tally& tally) {
    return [value, &tally] {
      Keep(kIncrement(value));
      tally.Add();
    };
  }

  void Finish(Slot& slot, int value, Tally& tally) {
    if (BeatTimeout(slot)) StageAndHandler(value, tally)();
  }
};

template <typename Context>
struct TextRequest : Request<Context> {
  void Finish(typename Request<Context>::Slot& slot, int, Tally& tally) {
    if (this->BeatTimeout(slot)) tally.Add(IsWhole(kPassOn(NewText())));
  }
};

struct Workers : asio::thread_pool {
  using thread_pool::thread_pool;

  void Submit(auto task) { asio::post(get_executor(), task); }
};

template <typename Context>
struct PooledRequest : Request<Context> {
  void Finish(typename Request<Context>::Slot& slot, int value, Tally& tally) {
    if (this->BeatTimeout(slot)) {
      pool.Submit(this->StageAndHandler(value, tally));
    }
  }

  Workers pool{1};
};

template <typename Context>
struct BareTimer : Context {
  using Slot = std::optional<Timer>;

  void Start(Slot& slot, Tally&) {
    if (!slot) slot.emplace(this->io);
    slot->expires_after(kLimit);
    slot->async_wait([](asio::error_code) {});
    this->Tick();
  }
  void Finish(Slot& slot, int, Tally& tally) {
    slot->cancel();
    tally.Add();
  }
};

struct Timeouts : Threaded {
  explicit Timeouts(int /*count*/) { CatchUp(); }

  void Start(int index, Clock::duration limit, Expiry& expiry) {
    auto timer = std::make_shared<Timer>(io, limit);
    timer->async_wait(
        [timer, &expiry, index](asio::error_code) { expiry.Fired(index); });
  }
};

template <typename Context>
void RegisterContext(const std::string& variant) {
  RegisterMainJob<Request<Context>, PooledRequest<Context>,
                  TextRequest<Context>>(400'000, variant);
  RegisterScheduleAndCancel<BareTimer<Context>>(500'000, variant);
}

}  // namespace

void RegisterWorkloads() {
  RegisterContext<Threaded>(":threaded");
  RegisterContext<Unlocked>(":unlocked");
  RegisterExpiry<Timeouts>();
  RegisterPool<Workers>(30'000);
}

}  // namespace erelong::bench
