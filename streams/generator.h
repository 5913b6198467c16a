// Generators: a coroutine that returns a Stream<T> may co_yield and co_await.
//
//   erelong::Stream<Row> Rows(Table table) {
//     for (int page = 0; page < table.pages(); ++page) {
//       std::vector<Row> rows = co_await erelong::Try(table.Read(page));
//       for (Row& row : rows) co_yield std::move(row);
//     }
//   }
//
// The body starts when the first item is wanted, and goes on from a co_yield
// when the next one is. In all else it is a coroutine of a Future<void>: it has
// its caller's context and executor, and fails with `co_await Try(status)`.
//
// When the consumer leaves, the generator ends at its co_yield, or what it
// awaits is cancelled. Stream::Close() waits for its destructors and AtExit().

#ifndef ERELONG_STREAMS_GENERATOR_H_
#define ERELONG_STREAMS_GENERATOR_H_

#include <coroutine>

#include "erelong/futures/coroutine.h"  // IWYU pragma: export
#include "erelong/streams/internal/generator/promise.h"
#include "erelong/streams/stream.h"  // IWYU pragma: export

template <typename T, typename... Args>
struct std::coroutine_traits<erelong::Stream<T>, Args...> {
  using promise_type = erelong::streams_internal::GeneratorPromise<T, Args...>;
};

#endif  // ERELONG_STREAMS_GENERATOR_H_
