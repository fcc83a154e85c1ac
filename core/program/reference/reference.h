// Plain kernels for every primitive: the test oracle, the constant folder and
// the last fallback.

#ifndef CORE_PROGRAM_REFERENCE_REFERENCE_H_
#define CORE_PROGRAM_REFERENCE_REFERENCE_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/program/program.h"
#include "core/tensor/tensor.h"

namespace tfn {

// Runs one well-typed instruction on the host. It is no IF or WHILE, and no
// composite that has a definition.
//
// Each output comes from AllocateValue. The output of SCATTER, LIST_SET and
// LIST_RESIZE may instead be the same writable tensor as input 0, which is then
// updated in place. An error does not name the instruction: see At.
absl::Status RunReference(const Instruction& instruction,
                          absl::Span<const Tensor* const> inputs,
                          absl::Span<Tensor* const> outputs);

// The result of an instruction whose inputs are all constants of `program`.
// Null if it fails: that is left to happen when, and if, the program runs.
Tensor EvaluateOnConstants(const Program& program,
                           const Instruction& instruction, const Type& output);

}  // namespace tfn

#endif  // CORE_PROGRAM_REFERENCE_REFERENCE_H_
