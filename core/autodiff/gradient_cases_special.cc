// The special functions, inside their domains and away from their poles.

#include "core/autodiff/gradient_cases.h"

namespace tfn::gradient_cases {
namespace {

// An op whose first input has no gradient, and is this number.
GradientCase OfSecond(std::string_view op, double first) {
  return {std::string(op),
          {{2, 2}},
          [=](X x) { return Apply(op, {Like(x[0], first), x[0]}); },
          0.7,
          3};
}

void AddSpecial(Cases& cases) {
  cases.push_back(Op("Lgamma", {{3}}, 0.5, 12));
  cases.push_back(Op("Digamma", {{3}}, -0.7, -0.3));
  cases.push_back(Op("Erfinv", {{3}}, -0.8, 0.8));
  cases.push_back(Op("Ndtri", {{3}}, 0.2, 0.8));
  for (const char* op : {"BesselK0", "BesselK0e", "BesselK1", "BesselK1e",
                         "BesselY0", "BesselY1", "Expint", "Spence"}) {
    cases.push_back(Op(op, {{3}}, 0.5, 3));
  }
  cases.push_back(Op("RandomGammaGrad", {{2, 1}, {3}}, 0.5, 3));
  cases.push_back(OfSecond("Zeta", 2.5));
  cases.push_back(OfSecond("Polygamma", 2));
  cases.push_back({"Betainc",
                   {{3}},
                   [](X x) {
                     return Apply("Betainc",
                                  {Like(x[0], 1.5), Like(x[0], 3), x[0]});
                   },
                   0.2,
                   0.8});
  cases.push_back(
      {"lbeta", {{2, 2}}, [](X x) { return Build("lbeta", {x[0]}); }, 0.5, 15});
}

const Table kTable(AddSpecial);

}  // namespace
}  // namespace tfn::gradient_cases
