// How long a program takes, as far as its shapes tell.

#ifndef CORE_COMPILE_WORK_H_
#define CORE_COMPILE_WORK_H_

#include "core/program/program.h"

namespace tfn {

// The cycles that one processor core needs, to within a factor of ten or so. A
// loop counts as one iteration.
double CyclesOf(const Program& program, const Instruction& instruction);
double CyclesOf(const Program& program);

}  // namespace tfn

#endif  // CORE_COMPILE_WORK_H_
