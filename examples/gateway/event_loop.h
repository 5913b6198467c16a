#ifndef ERELONG_EXAMPLES_GATEWAY_EVENT_LOOP_H_
#define ERELONG_EXAMPLES_GATEWAY_EVENT_LOOP_H_

#include <deque>

#include "absl/strings/str_cat.h"
#include "boost/asio/ip/tcp.hpp"
#include "boost/asio/thread_pool.hpp"
#include "erelong/adapters/asio/executor.h"

namespace gateway {

// One thread that runs Asio. Each socket belongs to one loop, and so needs
// neither a strand nor a lock.
struct EventLoop {
  explicit EventLoop(int index)
      : index(index), executor(context, absl::StrCat("loop-", index)) {
    // Makes Asio open its own descriptors now, and not under load, when there
    // may be none left.
    const boost::asio::ip::tcp::socket unused(context);
  }

  const int index;
  boost::asio::thread_pool context{1};
  const erelong::AsioExecutor executor;
};

using EventLoops = std::deque<EventLoop>;

inline EventLoops StartEventLoops(int count) {
  EventLoops loops;
  for (int i = 0; i < count; ++i) loops.emplace_back(i);
  return loops;
}

}  // namespace gateway

#endif  // ERELONG_EXAMPLES_GATEWAY_EVENT_LOOP_H_
