#ifndef FRONTENDS_PYTHON_NATIVE_RECORDS_H_
#define FRONTENDS_PYTHON_NATIVE_RECORDS_H_

#include "frontends/python/native/binding.h"

namespace tfn::python {

// The writer of TFRecord files.
void BindRecords(nb::module_& module);

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_RECORDS_H_
