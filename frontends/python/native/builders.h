// Calls the core's builders with Python arguments.

#ifndef FRONTENDS_PYTHON_NATIVE_BUILDERS_H_
#define FRONTENDS_PYTHON_NATIVE_BUILDERS_H_

#include "core/ops/kit/builder.h"
#include "frontends/python/native/binding.h"

namespace tfn::python {

// Takes an argument for each parameter, and the op's name or None. Returns a
// tensor, a list of them or None. Throws.
nb::object CallBuilder(const Builder& builder, PyObject* const* arguments,
                       PyObject* name = Py_None);

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_BUILDERS_H_
