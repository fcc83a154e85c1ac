// The cache of a tf.function's traces, its retracing warning and its check
// mode.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <map>
#include <new>
#include <string>
#include <vector>

#include "core/autodiff/record.h"
#include "core/trace/check_mode.h"
#include "core/trace/function.h"
#include "core/trace/retracing.h"
#include "core/trace/separate_trace.h"
#include "frontends/python/native/convert.h"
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

// Each parameter is a tuple (spec or tensor, name, tensor or None). `body`
// returns a tuple (results, concrete function, the structure that it serves).
// The cache holds the concrete function weakly, so the caller must keep it.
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

// A name or a repr may hold lone surrogates.
std::string Utf8(nb::handle text) {
  return std::string(View(nb::borrow<nb::bytes>(Own(
      PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace")))));
}

// Each item has the fields of an ArgumentFact, with a name for the kind.
ArgumentFacts ToFacts(nb::handle items) {
  using enum ArgumentFact::Kind;
  const std::map<std::string, ArgumentFact::Kind> kinds = {
      {"parameters", kParameters}, {"structure", kStructure},
      {"fixed part", kFixedPart},  {"dtype", kDType},
      {"shape", kShape},           {"value", kValue},
      {"object", kObject},         {"attribute", kAttribute},
      {"generator", kGenerator}};
  ArgumentFacts facts;
  for (nb::handle item : items) {
    facts.push_back({kinds.at(Utf8(item[0])), Utf8(item[1]),
                     std::string(View(nb::cast<nb::bytes>(item[2]))),
                     Utf8(item[3]), Utf8(item[4])});
  }
  return facts;
}

void BindRetracing(nb::module_& module) {
  // `before` and `now` are generators, which run only if a warning is due.
  nb::class_<RetracingMonitor>(module, "RetracingMonitor")
      .def(nb::init<>())
      .def("note_trace", [](RetracingMonitor& self, std::string_view function,
                            int64_t call, nb::handle before, nb::handle now) {
        absl::Status status;
        const std::string warning = self.NoteTrace(function, call, [&] {
          RetracingMonitor::Change change;
          status = Guarded([&] {
            change = {ToFacts(before), ToFacts(now)};
            return absl::OkStatus();
          });
          return change;
        });
        Check(status);
        return Text(warning);
      });
}

// Raises AssertionError if the two runs differ. See CallToCheck.
void CheckPythonCall(const TraceRef& trace, nb::handle run_eagerly,
                     nb::handle run_traced, nb::handle compare_results,
                     nb::handle changed_state) {
  std::exception_ptr interrupt;  // Such as KeyboardInterrupt.
  const auto run = [&](nb::handle function) {
    return [&interrupt, function] {
      const ScopeFence fence;
      return Guarded([&] {
        try {
          function();
          return absl::OkStatus();
        } catch (const nb::python_error& error) {
          if (error.matches(PyExc_Exception)) throw;
          interrupt = std::current_exception();
          return absl::CancelledError();
        }
      });
    };
  };
  const auto compare = [&] {
    return Guarded([&]() -> absl::StatusOr<std::string> {
      return Utf8(compare_results());
    });
  };
  const absl::StatusOr<std::optional<CheckFailure>> outcome = CheckCall(
      *trace.function,
      {run(run_eagerly), run(run_traced), compare, Utf8(changed_state)});
  if (interrupt) std::rethrow_exception(interrupt);
  const std::optional<CheckFailure> failure = Take(outcome);
  if (!failure) return;
  const nb::str message = Text(absl::StrCat(
      OriginScope::CurrentSource().ToString(), ": ", failure->message));
  if (!failure->error.ok()) SetError(failure->error);
  nb::chain_error(PyExc_AssertionError, "%U", message.ptr());
  nb::raise_python_error();
}

void BindCheckMode(nb::module_& module) {
  module.def("check_call", CheckPythonCall);
  module.def("is_in_eager_run_of_check", IsInEagerRunOfCheck);
  // Of two tensors, or of two texts that are known to differ.
  module.def("describe_difference", [](nb::handle name, nb::handle eager,
                                       nb::handle traced) {
    if (nb::isinstance<nb::str>(eager))
      return Text(DescribeDifference(Utf8(name), Utf8(eager), Utf8(traced)));
    const Value want = Convert(eager.ptr());
    const Value got = Convert(traced.ptr());
    return Text(
        Take(DescribeDifference(Utf8(name), want.tensor(), got.tensor())));
  });
}

}  // namespace

void BindTraceCache(nb::module_& module) {
  BindRetracing(module);
  BindCheckMode(module);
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
