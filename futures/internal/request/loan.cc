#include "erelong/futures/internal/request/loan.h"

#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/new_source.h"
#include "erelong/futures/internal/request/lender.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {
namespace {

class Borrower final : public NewSource {
 public:
  using NewSource::NewSource;

  Member loan;

 private:
  void OnArrival() override { loan.Leave(); }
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
  return borrower->After(work);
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
