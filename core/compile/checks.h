// Moves all that can fail in a program to a program that runs before it, so
// that what is left may overwrite variables.

#ifndef CORE_COMPILE_CHECKS_H_
#define CORE_COMPILE_CHECKS_H_

#include "core/program/program.h"

namespace tfn {

// Both parts number their values as the whole does. Each output of the whole is
// an input of it, a constant, or an output of one part.
struct CheckedProgram {
  // Takes the inputs, and fails as the whole would. Of a GATHER or SCATTER it
  // needs only the indices, which it tries on a tensor with no elements.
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
