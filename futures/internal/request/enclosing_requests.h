// The two kinds of request that outlast their function's future.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_ENCLOSING_REQUESTS_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_ENCLOSING_REQUESTS_H_

#include "erelong/futures/internal/chain/chain.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {

// Behind WithScope(): it completes when all its work has ended.
class JoiningRequest : public Request {
 public:
  const void* OwnKey(Request* /*parent*/, Relation /*relation*/) override {
    return static_cast<const Request*>(this);
  }
  Chain Start(Chain work) override;

 protected:
  explicit JoiningRequest(Options options) : Request(options) {
    encloses_heirs_ = true;
  }

 private:
  Continuation* Run(Flow& flow) noexcept override;
  Continuation* Commit(bool& refused) noexcept override;
  Continuation* StepAside(Flow& flow, KeptFunctions& kept) noexcept override;
  void Interrupt(Cancellation& cancellation) noexcept override;
  void Drained(bool idle, bool empty) noexcept override;

  Outcome outcome_;
};

// Behind KeepUntilEnded(): it completes with its function's future, and keeps
// the function until all the work that is cancelled by then has ended too.
class KeepingRequest : public Request, protected Vigil {
 public:
  const void* OwnKey(Request* /*parent*/, Relation /*relation*/) override {
    return static_cast<const Request*>(this);
  }
  Chain Start(Chain work) override;

 protected:
  using Request::Request;

 private:
  Continuation* Run(Flow& flow) noexcept override;
  Continuation* StepAside(Flow& flow, KeptFunctions& kept) noexcept override;
  void Look() noexcept override;
  void Done() noexcept override;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_ENCLOSING_REQUESTS_H_
