#ifndef FRONTENDS_PYTHON_NATIVE_TABLES_H_
#define FRONTENDS_PYTHON_NATIVE_TABLES_H_

#include "frontends/python/native/binding.h"

namespace tfn::python {

void BindTables(nb::module_& module);

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_TABLES_H_
