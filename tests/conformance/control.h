// Writes branches, loops, composites and list operations.

#ifndef TESTS_CONFORMANCE_CONTROL_H_
#define TESTS_CONFORMANCE_CONTROL_H_

#include <functional>
#include <vector>

#include "core/program/program_builder.h"

namespace tfn::conformance {

using Terms = std::vector<Term>;
using Body = std::function<Terms(const Terms&)>;

Terms If(Term condition, const Terms& arguments, const Body& yes,
         const Body& no);
Terms While(const Terms& inputs, const Body& condition, const Body& body);
// Counts the first input up to the last. The body gives the rest of the state.
Terms Counted(const Terms& inputs, const Body& body);

// The composite of that name, as abi.h defines it.
Term SoftmaxComposite(Term x);

Term New(Term length, DType dtype, const Dims& shape);
Term Length(Term list);
Term Resize(Term list, Term length);
Term Get(Term list, Term index);
Term Set(Term list, Term index, Term element);

}  // namespace tfn::conformance

#endif  // TESTS_CONFORMANCE_CONTROL_H_
