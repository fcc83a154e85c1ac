// Python callables as host functions.

#include <nanobind/stl/string.h>

#include <memory>
#include <string>
#include <vector>

#include "core/trace/control_flow.h"
#include "core/trace/trace.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

absl::StatusOr<std::vector<Tensor>> Invoke(nb::handle callable,
                                           absl::Span<const Tensor> inputs) {
  nb::list arguments;
  for (const Tensor& input : inputs) arguments.append(Wrap(input));
  std::vector<Tensor> results;
  const nb::object returned =
      Own(PyObject_CallOneArg(callable.ptr(), arguments.ptr()));
  for (const Value& result : ToValues(returned)) {
    // For a symbolic tensor, the error says where it came from.
    if (!result.is_eager()) return result.ToHost().status();
    results.push_back(result.tensor());
  }
  return results;
}

// `callable` takes a list of tensors and returns one. A graph holds it weakly,
// as the garbage collector could not see a cycle through the graph.
nb::list CallPython(nb::handle callable, std::string name, nb::handle inputs,
                    nb::handle specs, bool differentiable) {
  auto function = std::make_shared<HostFunction>();
  function->name = std::move(name);
  function->source = OriginScope::CurrentSource();
  for (nb::handle spec : specs) function->results.push_back(ToSpec(spec));
  const bool is_weak = Trace::Current() != nullptr;
  const std::shared_ptr<PyObject> held =
      Share(is_weak ? Own(PyWeakref_NewRef(callable.ptr(), nullptr))
                    : nb::borrow(callable));
  function->call = [held, is_weak](absl::Span<const Tensor> tensors) {
    const Gil gil;
    return Guarded([&]() -> absl::StatusOr<std::vector<Tensor>> {
      const nb::object alive =
          is_weak ? Referent(held.get()) : nb::borrow(held.get());
      if (!alive) {
        return FailedPrecondition(
            "the callback was freed with the function or object that owned it");
      }
      return Invoke(alive, tensors);
    });
  };
  return WrapAll(
      Take(CallHost(std::move(function), ToValues(inputs), differentiable)));
}

}  // namespace

void BindHostCall(nb::module_& module) { module.def("call_host", CallPython); }

}  // namespace tfn::python
