// What another coroutine library might offer. It knows nothing of erelong.

#ifndef ERELONG_TESTS_INTEROP_TASK_H_
#define ERELONG_TESTS_INTEROP_TASK_H_

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace other {

// Starts when it is awaited, and resumes its awaiter by symmetric transfer.
template <typename T>
class Task {
 public:
  struct promise_type {
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    void return_value(T result) { value.emplace(std::move(result)); }
    void unhandled_exception() { thrown = std::current_exception(); }
    auto final_suspend() noexcept {
      struct Transfer : std::suspend_always {
        std::coroutine_handle<> await_suspend(Handle self) const noexcept {
          return self.promise().next;
        }
      };
      return Transfer();
    }

    std::optional<T> value;
    std::exception_ptr thrown;
    std::coroutine_handle<> next = std::noop_coroutine();
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  auto operator co_await() const {
    struct Awaiter : std::suspend_always {
      Handle await_suspend(std::coroutine_handle<> next) const {
        task.promise().next = next;
        return task;
      }
      T&& await_resume() const {
        if (task.promise().thrown)
          std::rethrow_exception(task.promise().thrown);
        return *std::move(task.promise().value);
      }

      Handle task;
    };
    return Awaiter{{}, handle_};
  }

  // For a task that nobody awaits.
  void Start() const { handle_.resume(); }
  const std::optional<T>& value() const { return handle_.promise().value; }

 private:
  using Handle = std::coroutine_handle<promise_type>;

  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

// An awaiter that cannot move, and gives a reference to its value.
class Slot {
 public:
  Slot() = default;
  Slot(const Slot&) = delete;

  bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> waiter) { waiter_ = waiter; }
  int& await_resume() { return value; }

  void Fill(int given) {
    value = given;
    std::exchange(waiter_, {}).resume();
  }
  // As a library may when it shuts down.
  void DestroyWaiter() { std::exchange(waiter_, {}).destroy(); }

  int value = 0;

 private:
  std::coroutine_handle<> waiter_;
};

// Awaited through a free operator, and never suspends.
struct Nothing {};
inline std::suspend_never operator co_await(Nothing /*nothing*/) { return {}; }

}  // namespace other

#endif  // ERELONG_TESTS_INTEROP_TASK_H_
