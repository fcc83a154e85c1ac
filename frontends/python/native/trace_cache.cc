// The cache of a tf.function's traces, and how Python code fills it.

#include <nanobind/stl/string.h>

#include <algorithm>
#include <new>
#include <string>
#include <vector>

#include "core/autodiff/record.h"
#include "core/trace/function.h"
#include "core/trace/separate_trace.h"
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
// returns the results, the concrete function, which the caller keeps alive, and
// the structure that it serves.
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
          Share(Own(PyWeakref_NewRef(concrete.ptr(), nullptr))),
          std::string(View(nb::cast<nb::bytes>(traced[2])))};
    });
  };
  const ConcreteFunctionPtr function =
      Take(cache.FindOrTrace(View(structure), converted, run, exact));
  return nb::make_tuple(ConcreteOf(*function), TraceRef{function});
}

// A function with the ops of `trace`, and only its first `num_results` results.
// Each of `arguments` is a name, and either the number of one of its arguments
// or the handle of a variable, which it then takes and no longer captures.
TraceRef WithInterface(const TraceRef& trace, const nb::list& arguments,
                       size_t num_results) {
  const ConcreteFunction& function = *trace.function;
  SeparateTrace copy(function.name());
  copy->graph()->set_implements(function.graph().implements());
  Values inputs(function.num_arguments());
  const Values& captures = function.closure().captures;
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  for (nb::handle argument : arguments) {
    auto name = nb::cast<std::string>(argument[0]);
    const nb::object source = argument[1];
    if (const Value* handle = AsValue(source.ptr())) {
      const Value taken = copy->AddArgument(handle->spec(), std::move(name));
      std::ranges::replace_if(
          inputs,
          [&](const Value& input) {
            return !input.is_null() && input.identity() == handle->identity();
          },
          taken);
    } else {
      const auto i = nb::cast<size_t>(source);
      inputs.at(i) =
          copy->AddArgument(function.argument_specs().at(i), std::move(name));
    }
  }
  Values results = Take(Replay(function.graph(), inputs));
  results.resize(num_results);
  return {Take(copy.Finish(results))};
}

}  // namespace

void BindTraceCache(nb::module_& module) {
  nb::class_<Function>(module, "TraceCache")
      .def("__init__",
           [](Function* self, std::string name, bool reduce_retracing,
              bool jit_compile, std::string implements,
              bool may_create_variables) {
             new (self)
                 Function({.name = std::move(name),
                           .reduce_retracing = reduce_retracing,
                           .jit_compile = jit_compile,
                           .implements = std::move(implements),
                           .may_create_variables = may_create_variables});
           })
      .def("find_or_trace", FindOrTrace)
      .def("concrete_functions",
           [](const Function& self) {
             nb::list all;
             for (const auto& function : self.traces())
               all.append(ConcreteOf(*function));
             return all;
           })
      .def("keeps",
           [](const Function& self, const TraceRef& trace) {
             return self.Keeps(*trace.function);
           })
      .def("tracing_count", &Function::tracing_count)
      .def("forget",
           [](Function& self, const nb::bytes& structure) {
             self.Forget(View(structure));
           })
      .def("clear", &Function::Clear);
  module.def("with_interface", WithInterface);
}

}  // namespace tfn::python
