// Answers streaming gRPC calls, with a Stream for each direction that has many
// messages.
//
//   grpc::ServerBidiReactor<Query, Row>* Look(
//       grpc::CallbackServerContext* context) override {
//     return erelong::ServeBidiStreaming<Query>(
//         pool_, context, [this](erelong::Stream<Query> queries) {
//           return std::move(queries).MapConcurrent(pool_, 8, Find);
//         });
//   }
//
// Each calls its handler on `executor`, with the deadline and the cancellation
// of ServeUnary(). A handler may return its result plain, in a StatusOr or in a
// future. It and `context` live until its future is ready and its stream has
// closed, so it may be a generator with captures. The call finishes, and frees
// `context` and the request, only when the functions that it gave up on, as for
// an error, a timeout or Take(), have ended too.
//
// Requests are read one ahead of their consumer, and a response is asked for
// only when gRPC has taken the one before. So a slow reader slows the writer.
// The requests end without an error only if the client has sent them all.

#ifndef ERELONG_ADAPTERS_GRPC_STREAMING_SERVER_H_
#define ERELONG_ADAPTERS_GRPC_STREAMING_SERVER_H_

#include <concepts>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include "erelong/adapters/grpc/internal/call_end.h"
#include "erelong/adapters/grpc/internal/reader.h"
#include "erelong/adapters/grpc/internal/server_end.h"
#include "erelong/adapters/grpc/internal/writer.h"
#include "erelong/adapters/grpc/options.h"  // IWYU pragma: export
#include "erelong/futures/future.h"
#include "erelong/streams/stream.h"  // IWYU pragma: export
#include "grpcpp/server_context.h"
#include "grpcpp/support/server_callback.h"

namespace erelong {

// The items of the stream that `Fn` gives for `Args`.
template <typename Fn, typename... Args>
using StreamedBy = typename FutureOf<Fn, Args...>::value_type::value_type;

template <typename Fn, typename... Args>
concept GivesStream = std::same_as<FutureOf<Fn, Args...>,
                                   Future<Stream<StreamedBy<Fn, Args...>>>>;

// Sends the stream that `handler()` gives, and finishes the call as that ends.
// The request lives as long as the handler.
template <GivesStream Fn>
[[nodiscard]] grpc::ServerWriteReactor<StreamedBy<Fn>>* ServeServerStreaming(
    Executor executor, grpc::CallbackServerContext* context, Fn&& handler,
    const GrpcServeOptions& options = {},
    std::source_location site = std::source_location::current()) {
  using Response = StreamedBy<Fn>;
  using Base = internal::GrpcServerReactor<grpc::ServerWriteReactor<Response>>;
  const auto end =
      std::make_shared<internal::GrpcWriter<Response, Base>>(*context);
  const auto answer = [&](const internal::GrpcHold& hold) {
    return internal::SendResponses(end.get(), hold, std::move(executor),
                                   std::forward<Fn>(handler), site);
  };
  end->Serve(answer, options, site);
  return end.get();
}

// Finishes the call with the value of `handler(requests)`, or with its error.
// It need not read them all.
template <StreamItem Request, FutureValue Response,
          std::invocable<Stream<Request>> Fn>
[[nodiscard]] grpc::ServerReadReactor<Request>* ServeClientStreaming(
    Executor executor, grpc::CallbackServerContext* context, Response* response,
    Fn&& handler, const GrpcServeOptions& options = {},
    std::source_location site = std::source_location::current()) {
  static_assert(
      std::same_as<FutureOf<Fn, Stream<Request>>, Future<Response>>,
      "ServeClientStreaming() needs a handler that returns the "
      "method's response: plain, in an absl::StatusOr or in a Future");
  using Base = internal::GrpcServerReactor<grpc::ServerReadReactor<Request>>;
  const auto end =
      std::make_shared<internal::GrpcReader<Request, Base>>(*context);
  const auto answer = [&](const internal::GrpcHold& hold) {
    return Async(std::move(executor),
                 internal::WithRequests(std::forward<Fn>(handler),
                                        end->ReadAll(hold)),
                 site)
        .Then(Inline(),
              [response](Response value) { *response = std::move(value); });
  };
  end->Serve(answer, options, site);
  return end.get();
}

// Sends the stream that `handler(requests)` gives, and finishes the call as
// that ends, even if requests are left.
template <StreamItem Request, GivesStream<Stream<Request>> Fn,
          typename Response = StreamedBy<Fn, Stream<Request>>>
[[nodiscard]] grpc::ServerBidiReactor<Request, Response>* ServeBidiStreaming(
    Executor executor, grpc::CallbackServerContext* context, Fn&& handler,
    const GrpcServeOptions& options = {},
    std::source_location site = std::source_location::current()) {
  using Base = internal::GrpcReader<
      Request,
      internal::GrpcServerReactor<grpc::ServerBidiReactor<Request, Response>>>;
  const auto end =
      std::make_shared<internal::GrpcWriter<Response, Base>>(*context);
  const auto answer = [&](const internal::GrpcHold& hold) {
    return internal::SendResponses(
        end.get(), hold, std::move(executor),
        internal::WithRequests(std::forward<Fn>(handler), end->ReadAll(hold)),
        site);
  };
  end->Serve(answer, options, site);
  return end.get();
}

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_GRPC_STREAMING_SERVER_H_
