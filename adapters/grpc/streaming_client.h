// Streaming gRPC calls, with a Stream for each direction that has many
// messages.
//
//   erelong::Stream<Row> rows = erelong::CallServerStreaming(
//       stub->async(), &Table::Stub::async::Scan, query);
//
// A call starts at once. As with CallUnary(), what is left of the current
// deadline goes on the wire, and the last argument may be GrpcCallOptions or a
// context of the caller's. Dropping or cancelling the result cancels the call.
//
// A request is asked for only when gRPC has taken the one before, and responses
// are read one ahead of their consumer. So a slow reader slows the writer. If
// the requests fail, the call is cancelled, and fails with their error. If the
// server ends the call first, they are closed.
//
// Inline functions run on threads of gRPC, which they must not block.
// Thread-safe, as stubs are.

#ifndef ERELONG_ADAPTERS_GRPC_STREAMING_CLIENT_H_
#define ERELONG_ADAPTERS_GRPC_STREAMING_CLIENT_H_

#include <concepts>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/adapters/grpc/internal/call_end.h"
#include "erelong/adapters/grpc/internal/client_end.h"
#include "erelong/adapters/grpc/options.h"  // IWYU pragma: export
#include "erelong/futures/future.h"
#include "erelong/streams/stream.h"  // IWYU pragma: export
#include "grpcpp/client_context.h"
#include "grpcpp/support/client_callback.h"

namespace erelong {

template <typename Setup>
concept GrpcCallSetup =
    std::same_as<Setup, GrpcCallOptions> ||
    std::convertible_to<const Setup&, std::shared_ptr<grpc::ClientContext>>;

// One request, and many responses. `method` is of a generated stub's `async()`.
template <typename Stub, std::move_constructible Request, StreamItem Response,
          GrpcCallSetup Setup = GrpcCallOptions>
Stream<Response> CallServerStreaming(
    std::type_identity_t<Stub>* stub,
    void (Stub::*method)(grpc::ClientContext*, const Request*,
                         grpc::ClientReadReactor<Response>*),
    std::type_identity_t<Request> request, const Setup& setup = {}) {
  const auto end =
      std::make_shared<internal::GrpcServerStreamingCall<Request, Response>>(
          std::move(request));
  if (absl::Status refusal = end->call().Admit(stub, setup); !refusal.ok()) {
    return EndedStream<Response>(std::move(refusal));
  }
  (stub->*method)(end->call().context(), &end->request, end.get());
  const internal::GrpcHold hold = end->FirstHold();
  Stream<Response> responses = end->ReadAll(hold);
  end->StartForReader();
  return responses;
}

// Many requests, and one response.
template <typename Stub, StreamItem Request, FutureValue Response,
          GrpcCallSetup Setup = GrpcCallOptions>
Future<Response> CallClientStreaming(
    std::type_identity_t<Stub>* stub,
    void (Stub::*method)(grpc::ClientContext*, Response*,
                         grpc::ClientWriteReactor<Request>*),
    Stream<Request> requests, const Setup& setup = {},
    std::source_location site = std::source_location::current()) {
  const auto end =
      std::make_shared<internal::GrpcClientStreamingCall<Request, Response>>();
  if (absl::Status refusal = end->call().Admit(stub, setup); !refusal.ok()) {
    return Failed<Response>(std::move(refusal));
  }
  (stub->*method)(end->call().context(), &end->response, end.get());
  const internal::GrpcHold hold = end->FirstHold();
  Future<void> done = end->Start();
  end->AwaitRequests(end->WriteAll(std::move(requests), hold, site), hold,
                     site);
  return std::move(done).Then(
      Inline(), [end] { return std::move(end->response); }, site);
}

// Many of both. The requests are sent whether or not the responses are read.
template <typename Stub, StreamItem Request, StreamItem Response,
          GrpcCallSetup Setup = GrpcCallOptions>
Stream<Response> CallBidiStreaming(
    std::type_identity_t<Stub>* stub,
    void (Stub::*method)(grpc::ClientContext*,
                         grpc::ClientBidiReactor<Request, Response>*),
    Stream<Request> requests, const Setup& setup = {},
    std::source_location site = std::source_location::current()) {
  const auto end =
      std::make_shared<internal::GrpcBidiStreamingCall<Request, Response>>();
  if (absl::Status refusal = end->call().Admit(stub, setup); !refusal.ok()) {
    return EndedStream<Response>(std::move(refusal));
  }
  (stub->*method)(end->call().context(), end.get());
  const internal::GrpcHold hold = end->FirstHold();
  Stream<Response> responses =
      end->ReadAll(hold, streams_internal::StreamAccess::Borrows(requests));
  end->StartForReader();
  end->AwaitRequests(end->WriteAll(std::move(requests), hold, site), hold,
                     site);
  return responses;
}

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_GRPC_STREAMING_CLIENT_H_
