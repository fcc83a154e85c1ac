// Rows for the scatters that subtract, and that keep an extreme.

#include "core/autodiff/gradient_cases.h"

namespace tfn::gradient_cases {
namespace {

void AddScatters(Cases& cases) {
  for (const char* op :
       {"TensorScatterSub", "TensorScatterMax", "TensorScatterMin"}) {
    cases.push_back({op, {{3, 2}, {4, 2}}, [op](X x) {
                       return Apply(op,
                                    {x[0], Ints({4, 1}, {2, 0, 2, 2}), x[1]});
                     }});
  }
}

const Table kTable(AddScatters);

}  // namespace
}  // namespace tfn::gradient_cases
