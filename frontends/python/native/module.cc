#include "frontends/python/native/module.h"

#include <cstring>

#include "core/version.h"
#include "frontends/python/native/numpy.h"

namespace tfn::python {

PyTypeObject* AddType(nb::module_& module, const char* name, size_t size,
                      unsigned long flags, std::vector<PyType_Slot> slots) {
  slots.push_back({});
  PyType_Spec spec = {name, static_cast<int>(size), 0,
                      static_cast<unsigned>(Py_TPFLAGS_DEFAULT | flags),
                      slots.data()};
  nb::object type = Own(PyType_FromSpec(&spec));
  module.attr(std::strrchr(name, '.') + 1) = type;
  return reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

NB_MODULE(_core, module) {
  // Users keep functions and graphs in globals until the process ends.
  nb::set_leak_warnings(false);
  module.attr("VERSION") = Version();
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void*) {
        try {
          std::rethrow_exception(thrown);
        } catch (const std::bad_alloc&) {
          SetOutOfMemory();
        } catch (const std::length_error&) {
          SetOutOfMemory();
        }
      });
  ImportNumPy();
  BindTensor(module);
  BindDLPack(module);
  BindPickling(module);
  BindBuilders(module);
  BindScopes(module);
  BindRuntime(module);
  BindGraph(module);
  BindFiles(module);
  BindTraceCache(module);
  BindDispatcher(module);
  BindHostCall(module);
  BindGradients(module);
  BindDerivatives(module);
  BindOptimizer(module);
  BindControlFlow(module);
  BindTensorArray(module);
  BindData(module);
  BindProfiler(module);
}

}  // namespace tfn::python
