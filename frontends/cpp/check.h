// The check mode, which runs a call both eagerly and traced.

#ifndef FRONTENDS_CPP_CHECK_H_
#define FRONTENDS_CPP_CHECK_H_

#include "absl/functional/function_ref.h"
#include "core/tensor/tensor.h"
#include "tracefn/function.h"

namespace tracefn::internal {

// Gives the results of `traced`, and leaves the variables as it does. Throws at
// the first result or variable in which `eager` differs.
Tensors CheckedCall(const tfn::ConcreteFunction& trace,
                    absl::FunctionRef<Tensors()> eager,
                    absl::FunctionRef<Tensors()> traced);

// Whether this thread is in the eager run of a check.
bool IsChecking();

// Lets a check undo a write to a variable that its trace does not use.
void NoteWrite(const tfn::Tensor& handle);

}  // namespace tracefn::internal

#endif  // FRONTENDS_CPP_CHECK_H_
