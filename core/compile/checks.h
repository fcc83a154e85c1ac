// Moves all that can fail in a program to a program that runs before it, so
// that what is left may overwrite variables.

#ifndef CORE_COMPILE_CHECKS_H_
#define CORE_COMPILE_CHECKS_H_

#include "core/program/program.h"

namespace tfn {

// Both parts use the value ids of the whole program. Each of its outputs is one
// of its inputs, a constant, or an output of one part.
struct CheckedProgram {
  // Takes the inputs, and fails as the whole would. It tests only the indices
  // of a GATHER or SCATTER, by using them on a tensor with no elements.
  Program checks;
  // Takes the inputs and then the outputs of `checks`, and cannot fail on them
  // once that has passed.
  Program rest;
};

// The first `stoppable` instructions count as ones that can fail, since a run
// may be cancelled in them.
CheckedProgram SplitOffChecks(const Program& program, size_t stoppable = 0);

}  // namespace tfn

#endif  // CORE_COMPILE_CHECKS_H_
