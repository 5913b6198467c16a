#include "erelong/futures/internal/request/loan.h"

#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/request/lender.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {
namespace {

class Borrower final : public Source {
 public:
  explicit Borrower(Kind kind) : kind_(kind) {}

  Member loan;

 private:
  Kind kind() const override { return kind_; }

  Continuation* Run(Flow& flow) noexcept override {
    Unfollow(flow.source);
    const Outcome outcome = LeaveChain(flow, this);
    loan.Leave();
    return Publish(outcome);
  }

  Continuation* Waiter(Nanos& /*deadline*/) noexcept override { return next(); }
  Continuation* Commit(bool& /*refused*/) noexcept override { return next(); }

  const Kind kind_;
};

}  // namespace

Chain AsBorrower(Chain work, std::source_location site, bool patient) {
  Lender* lender = CurrentLender();
  if (lender == nullptr || work.ready()) return work;
  using enum Source::Kind;
  Source::Kind kind = work.source()->kind();
  if (kind != kShield && (kind != kIndependent || work.ends_in_stage()))
    kind = kOther;
  auto* borrower = new Borrower(patient ? kPatient : kind);
  lender->Lend(borrower->loan, *borrower, Member::kCode, /*borrows=*/true,
               site);
  borrower->Follow(work.source());
  work.Attach(borrower);
  return Chain::Of(borrower);
}

Chain StandInForBorrowers(absl::FunctionRef<Chain()> start,
                          std::source_location site) {
  const Lender* lender = CurrentLender();
  if (lender == nullptr) return start();
  const uint32_t before = lender->borrowers();
  const Chain work = start();
  return lender->borrowers() == before ? work : AsBorrower(work, site);
}

}  // namespace erelong::internal
