// The native part of tf.TensorArray, and of the loops that fill such arrays.

#include "core/ops/list/tensor_array.h"

#include <new>
#include <utility>

#include "core/ops/control/row_loop.h"
#include "core/trace/trace.h"
#include "frontends/python/native/convert.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

// Indices of any integer dtype. An empty list has no dtype of its own.
Value ConvertIndices(nb::handle object) {
  return Convert(object.ptr(), DType::kInvalid, DType::kInt32);
}

// A Python loop cannot carry a bare flow, so in a RowLoop's state it gets an
// array for each.
nb::list WrapState(const RowLoop& loop, ValueSpan state) {
  nb::list wrapped = WrapAll(state.first(1));
  for (size_t i = 1; i < state.size(); ++i)
    wrapped.append(loop.arrays()[i - 1].WithFlow(state[i]));
  return wrapped;
}

Values ToState(const nb::list& wrapped) {
  Values state = {Convert(wrapped[0].ptr())};
  for (size_t i = 1; i < wrapped.size(); ++i)
    state.push_back(nb::cast<const TensorArray&>(wrapped[i]).flow());
  return state;
}

void BindRowLoop(nb::module_& module) {
  nb::class_<RowLoop>(module, "RowLoop")
      .def("__init__",
           [](RowLoop* self, nb::handle elements, bool reverse) {
             new (self)
                 RowLoop(Take(RowLoop::New(ToValues(elements), reverse)));
           })
      .def("take_first_rows",
           [](RowLoop& self) { return WrapAll(Take(self.TakeFirstRows())); })
      .def("declare_results",
           [](RowLoop& self, nb::handle results, bool infer_shape) {
             std::vector<TensorSpec> specs;
             for (nb::handle result : results) specs.push_back(ToSpec(result));
             Check(self.DeclareResults(specs, infer_shape));
           })
      .def("initial_state",
           [](RowLoop& self) { return WrapState(self, self.InitialState()); })
      .def("has_next",
           [](RowLoop& self, const nb::list& state) {
             return Wrap(self.HasNext(ToState(state)));
           })
      .def("rows",
           [](RowLoop& self, const nb::list& state) {
             return WrapAll(Take(self.Rows(ToState(state))));
           })
      .def("next_state",
           [](RowLoop& self, const nb::list& state, nb::handle results) {
             Values values;
             for (nb::handle result : results) {
               const DType dtype = self.arrays().at(values.size()).dtype();
               values.push_back(Convert(result.ptr(), dtype));
             }
             return WrapState(self,
                              Take(self.NextState(ToState(state), values)));
           })
      .def("stack_results", [](RowLoop& self, const nb::list& state) {
        return WrapAll(Take(self.StackResults(ToState(state))));
      });
}

}  // namespace

void BindTensorArray(nb::module_& module) {
  BindRowLoop(module);
  using nb::handle;
  nb::class_<TensorArray>(module, "TensorArray")
      .def(
          "__init__",
          [](TensorArray* self, handle dtype, handle size, bool dynamic_size,
             bool infer_shape, handle element_shape) {
            new (self) TensorArray(Take(TensorArray::New(
                ToDType(dtype), ConvertIndices(size),
                {dynamic_size, infer_shape, ToShape(element_shape)})));
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def_static(
          "over",
          [](handle flow, handle dtype, bool dynamic_size, bool infer_shape,
             handle element_shape) {
            Value value = Convert(flow.ptr(), DType::kVariant);
            const Trace::Scope at_once(nullptr);
            return Take(TensorArray::New(ToDType(dtype), 0,
                                         {dynamic_size, infer_shape,
                                          ToShape(element_shape)}))
                .Detached(std::move(value));
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def_prop_ro("dtype",
                   [](TensorArray& self) { return FromDType(self.dtype()); })
      .def_prop_ro("dynamic_size", &TensorArray::dynamic_size)
      .def_prop_ro("infer_shape", &TensorArray::infer_shape)
      .def_prop_ro(
          "element_shape",
          [](TensorArray& self) { return FromShape(self.element_shape()); })
      .def_prop_ro("flow", [](TensorArray& self) { return Wrap(self.flow()); })
      .def_prop_ro(
          "flow_shape",
          [](TensorArray& self) { return FromShape(self.flow().shape()); })
      .def("with_flow",
           [](TensorArray& self, handle flow) {
             return self.WithFlow(Convert(flow.ptr(), DType::kVariant));
           })
      // Whether what it takes on trust about a flow also holds for the other's.
      .def("is_like",
           [](TensorArray& self, TensorArray& other) {
             return self.static_size() == other.static_size() &&
                    self.dynamic_size() == other.dynamic_size() &&
                    self.infer_shape() == other.infer_shape() &&
                    self.element_shape() == other.element_shape();
           })
      .def("size", [](TensorArray& self) { return Wrap(self.Size()); })
      .def("stack", [](TensorArray& self) { return Wrap(self.Stack()); })
      .def("concat", [](TensorArray& self) { return Wrap(self.Concat()); })
      .def("read",
           [](TensorArray& self, handle index) {
             return Wrap(self.Read(ConvertIndices(index)));
           })
      .def("gather",
           [](TensorArray& self, handle indices) {
             return Wrap(self.Gather(ConvertIndices(indices)));
           })
      .def("write",
           [](TensorArray& self, handle index, handle value) {
             return Take(self.Write(ConvertIndices(index),
                                    Convert(value.ptr(), self.dtype())));
           })
      .def("unstack",
           [](TensorArray& self, handle value) {
             return Take(self.Unstack(Convert(value.ptr(), self.dtype())));
           })
      .def("scatter", [](TensorArray& self, handle indices, handle value) {
        return Take(self.Scatter(ConvertIndices(indices),
                                 Convert(value.ptr(), self.dtype())));
      });
}

}  // namespace tfn::python
