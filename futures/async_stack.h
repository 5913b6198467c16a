// CurrentAsyncStack(): how the running code was reached, for a log line.
//
//   LOG(WARNING) << "the cache is cold, under\n" <<
//   erelong::CurrentAsyncStack();
//
// Scope::DumpWaiting() gives the stacks of all the work in a scope.

#ifndef ERELONG_FUTURES_ASYNC_STACK_H_
#define ERELONG_FUTURES_ASYNC_STACK_H_

#include <string>

namespace erelong {

// A line for the running stage or coroutine, then one for each coroutine and
// request that it was started under, from the inside out. It is empty where
// erelong called nothing, and in an inline stage outside any request or
// coroutine. It takes time in proportion to its length.
std::string CurrentAsyncStack();

}  // namespace erelong

#endif  // ERELONG_FUTURES_ASYNC_STACK_H_
