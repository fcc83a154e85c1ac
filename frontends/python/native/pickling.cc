// The parts of tensors, variables and traces, as a pickle holds them.

#include <nanobind/stl/string.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/serialize/function_bytes.h"
#include "core/tensor/variable.h"
#include "frontends/python/native/graph.h"
#include "frontends/python/native/module.h"
#include "frontends/python/native/numpy.h"
#include "frontends/python/native/tensor_object.h"

namespace tfn::python {
namespace {

nb::object TensorBytes(nb::handle object) {
  Tensor tensor = Lend(object.ptr());
  if (!tensor) tensor = HostCopy(object.ptr(), "pickle");
  if (!IsPlain(tensor.dtype())) {
    Raise(TypeError("a ", tensor.dtype(), " tensor cannot be pickled"));
  }
  return ToArray(
      tensor.View(DType::kUInt8, {static_cast<int64_t>(tensor.bytes())}),
      Access::kReadOnly);
}

nb::object TensorFromBytes(nb::handle type, nb::handle sizes, nb::handle data) {
  const DType dtype = ToDType(type);
  const PartialShape shape = ToShape(sizes);
  Check(CheckShape(shape.dims()));
  Py_buffer buffer;
  if (PyObject_GetBuffer(data.ptr(), &buffer, PyBUF_SIMPLE) < 0) {
    nb::raise_python_error();
  }
  const absl::Cleanup release = [&] { PyBuffer_Release(&buffer); };
  if (!IsPlain(dtype) || NumElements(shape.dims()) * SizeOf(dtype) !=
                             static_cast<size_t>(buffer.len)) {
    Raise(absl::DataLossError(absl::StrCat(buffer.len, " bytes are no ", dtype,
                                           " tensor of shape ", shape)));
  }
  return Wrap(CopyFromMemory(dtype, shape.dims(), {}, buffer.buf));
}

nb::object EmptyVariable(nb::handle dtype, nb::handle shape, std::string name,
                         bool trainable) {
  return Wrap(Variable::New(ToDType(dtype), ToShape(shape),
                            {std::move(name), trainable}));
}

nb::bytes SerializeTrace(const TraceRef& trace) {
  const std::string bytes = Take(SerializeFunction(trace.function));
  return nb::bytes(bytes.data(), bytes.size());
}

// Each argument is a name and a spec.
TraceRef ParseTrace(const nb::bytes& bytes, std::string name,
                    nb::handle arguments, nb::handle captures) {
  std::vector<NamedSpec> specs;
  for (nb::handle argument : arguments) {
    specs.push_back({nb::cast<std::string>(argument[0]), ToSpec(argument[1])});
  }
  return {Take(ParseFunction({bytes.c_str(), bytes.size()}, std::move(name),
                             specs, ToValues(captures)))};
}

// The same graph, with other values of the same specs as its captures.
TraceRef RebindTrace(const TraceRef& trace, nb::handle captures) {
  Closure closure = {trace.function->closure().graph, ToValues(captures)};
  if (!std::ranges::equal(closure.captures, trace.function->closure().captures,
                          {}, &Value::spec, &Value::spec)) {
    Raise(ValueError("a copy of what `", trace.function->name(),
                     "` captures has another dtype or shape"));
  }
  return {std::make_shared<const ConcreteFunction>(std::move(closure))};
}

}  // namespace

void BindPickling(nb::module_& module) {
  module.def("tensor_bytes", TensorBytes);
  module.def("tensor_from_bytes", TensorFromBytes);
  module.def("empty_variable", EmptyVariable);
  module.def("serialize_trace", SerializeTrace);
  module.def("parse_trace", ParseTrace);
  module.def("rebind_trace", RebindTrace);
}

}  // namespace tfn::python
