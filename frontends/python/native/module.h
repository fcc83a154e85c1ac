// The parts of the extension module.

#ifndef FRONTENDS_PYTHON_NATIVE_MODULE_H_
#define FRONTENDS_PYTHON_NATIVE_MODULE_H_

#include <vector>

#include "frontends/python/native/binding.h"

namespace tfn::python {

void BindTensor(nb::module_& module);
void BindDLPack(nb::module_& module);
void BindPickling(nb::module_& module);
void BindBuilders(nb::module_& module);
void BindScopes(nb::module_& module);
void BindRuntime(nb::module_& module);
void BindGraph(nb::module_& module);
void BindFiles(nb::module_& module);
void BindTraceCache(nb::module_& module);
void BindDispatcher(nb::module_& module);
void BindHostCall(nb::module_& module);
void BindGradients(nb::module_& module);
void BindDerivatives(nb::module_& module);
void BindOptimizer(nb::module_& module);
void BindControlFlow(nb::module_& module);
void BindTensorArray(nb::module_& module);
void BindData(nb::module_& module);
void BindProfiler(nb::module_& module);

// Lets Ctrl-C reach traced loops. Changes no handler until one runs.
void ServeInterrupts();

// For a slot of a hand-written type: `call` returns an nb::object or throws.
template <typename Call>
PyObject* Entry(const Call& call) {
  try {
    return call().release().ptr();
  } catch (...) {
    return SetErrorFromException();
  }
}

template <typename Function>
PyType_Slot Slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

// Makes a type that lives as long as the process. `name` is a literal.
PyTypeObject* AddType(nb::module_& module, const char* name, size_t size,
                      unsigned long flags, std::vector<PyType_Slot> slots);

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_MODULE_H_
