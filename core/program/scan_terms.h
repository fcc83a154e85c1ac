// Running totals for operations that SCAN does not have.

#ifndef CORE_PROGRAM_SCAN_TERMS_H_
#define CORE_PROGRAM_SCAN_TERMS_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "core/program/program_builder.h"

namespace tfn::prim {

// An associative operation on elements that are made of several terms of one
// shape, as a complex number is of two.
struct Monoid {
  using Element = std::vector<Term>;

  absl::FunctionRef<Element(const Element&, const Element&)> combine;
  std::vector<double> identity;
};

// As REDUCE over one axis, and as SCAN. The work is linear in the axis's
// length, and the number of instructions is logarithmic.
Monoid::Element Reduce(const Monoid& monoid, const Monoid::Element& x,
                       int64_t axis);
Monoid::Element Scan(const Monoid& monoid, const Monoid::Element& x,
                     int64_t axis, bool exclusive, bool reverse);

}  // namespace tfn::prim

#endif  // CORE_PROGRAM_SCAN_TERMS_H_
