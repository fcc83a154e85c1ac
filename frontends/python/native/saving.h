// SavedModels and checkpoints.

#ifndef FRONTENDS_PYTHON_NATIVE_SAVING_H_
#define FRONTENDS_PYTHON_NATIVE_SAVING_H_

#include "frontends/python/native/binding.h"

namespace tfn::python {

void BindSaving(nb::module_& module);

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_SAVING_H_
