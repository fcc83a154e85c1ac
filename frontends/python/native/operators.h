// Python's operators and subscripts, for tensors and variables alike.

#ifndef FRONTENDS_PYTHON_NATIVE_OPERATORS_H_
#define FRONTENDS_PYTHON_NATIVE_OPERATORS_H_

#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/ops/array/array.h"
#include "frontends/python/native/binding.h"

namespace tfn::python {

std::vector<PyType_Slot> OperatorSlots();

// The parts of `key` in x[key], which is no mask. Throws.
using Subscripts = absl::InlinedVector<Subscript, 3>;
Subscripts ToSubscripts(PyObject* key);

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_OPERATORS_H_
