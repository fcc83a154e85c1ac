// Python's operators and subscripts, for tensors and variables alike.

#ifndef FRONTENDS_PYTHON_NATIVE_OPERATORS_H_
#define FRONTENDS_PYTHON_NATIVE_OPERATORS_H_

#include <vector>

#include "frontends/python/native/binding.h"

namespace tfn::python {

std::vector<PyType_Slot> OperatorSlots();

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_OPERATORS_H_
