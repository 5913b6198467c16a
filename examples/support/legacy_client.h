// A pretend key-value client from before futures. It knows the key "greeting",
// never answers for "stuck", and fails for any other.

#ifndef ERELONG_EXAMPLES_SUPPORT_LEGACY_CLIENT_H_
#define ERELONG_EXAMPLES_SUPPORT_LEGACY_CLIENT_H_

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace examples {

// Calls exactly one of each call's callbacks. Thread-safe.
class LegacyClient {
 public:
  using OnSuccess = std::function<void(std::string value)>;
  using OnError = std::function<void(int error_number)>;

  // Gives the call's ID.
  int Get(const std::string& key, OnSuccess on_success, OnError on_error);

  // Fails the call with ECANCELED, unless it is answered already.
  void Abort(int call);

  void WaitUntilNoneIsStuck();

 private:
  std::mutex mutex_;
  std::condition_variable aborted_;
  int calls_ = 0;
  std::map<int, OnError> stuck_;
};

}  // namespace examples

#endif  // ERELONG_EXAMPLES_SUPPORT_LEGACY_CLIENT_H_
