// SavedModels and checkpoints.

#ifndef FRONTENDS_PYTHON_NATIVE_SAVING_H_
#define FRONTENDS_PYTHON_NATIVE_SAVING_H_

#include "core/files/load_limits.h"
#include "frontends/python/native/binding.h"

namespace tfn::python {

// From pairs of a name and a number.
LoadLimits ToLimits(nb::handle changes);

void BindSaving(nb::module_& module);

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_SAVING_H_
