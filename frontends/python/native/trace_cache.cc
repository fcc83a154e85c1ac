// The cache of a tf.function's traces, and how Python code fills it.

#include <nanobind/stl/string.h>

#include <new>
#include <string>
#include <vector>

#include "core/trace/function.h"
#include "frontends/python/native/graph.h"
#include "frontends/python/native/module.h"
#include "frontends/python/native/scopes.h"

namespace tfn::python {
namespace {

nb::object ConcreteOf(const ConcreteFunction& function) {
  nb::object concrete =
      Referent(static_cast<PyObject*>(function.annex().get()));
  return concrete ? concrete : nb::none();
}

// Each parameter is a spec or a tensor, a name, and a tensor or None. `body`
// returns the results and the concrete function, which the caller keeps alive.
nb::tuple FindOrTrace(Function& cache, const nb::bytes& structure,
                      const nb::list& parameters, nb::handle body, bool exact) {
  std::vector<Function::Parameter> converted;
  for (nb::handle parameter : parameters) {
    const Value* value = AsValue(nb::object(parameter[2]).ptr());
    converted.push_back({ToSpec(parameter[0]),
                         nb::cast<std::string>(parameter[1]),
                         value != nullptr ? *value : Value()});
  }
  const auto run = [&](ValueSpan arguments) {
    const Gil gil;
    const ScopeFence fence;
    return Guarded([&]() -> absl::StatusOr<Function::Traced> {
      const nb::object traced = body(WrapAll(arguments));
      const nb::object concrete = traced[1];
      return Function::Traced{
          ToValues(traced[0]),
          Share(Own(PyWeakref_NewRef(concrete.ptr(), nullptr)))};
    });
  };
  const ConcreteFunctionPtr function =
      Take(cache.FindOrTrace(View(structure), converted, run, exact));
  return nb::make_tuple(ConcreteOf(*function), TraceRef{function});
}

}  // namespace

void BindTraceCache(nb::module_& module) {
  nb::class_<Function>(module, "TraceCache")
      .def("__init__",
           [](Function* self, std::string name, bool reduce_retracing,
              bool jit_compile, std::string implements) {
             new (self) Function({.name = std::move(name),
                                  .reduce_retracing = reduce_retracing,
                                  .jit_compile = jit_compile,
                                  .implements = std::move(implements)});
           })
      .def("find_or_trace", FindOrTrace)
      .def("concrete_functions",
           [](const Function& self) {
             nb::list all;
             for (const auto& function : self.traces())
               all.append(ConcreteOf(*function));
             return all;
           })
      .def("tracing_count", &Function::tracing_count)
      .def("forget",
           [](Function& self, const nb::bytes& structure) {
             self.Forget(View(structure));
           })
      .def("clear", &Function::Clear);
}

}  // namespace tfn::python
