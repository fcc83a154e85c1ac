// Forward mode, and the gradients that need no tape of the user's.

#include "core/autodiff/accumulator.h"
#include "frontends/python/native/convert.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

void BindAccumulator(nb::module_& module) {
  nb::class_<ForwardAccumulator>(module, "Accumulator")
      .def(nb::init<>())
      .def("watch",
           [](ForwardAccumulator& self, nb::handle primal, nb::handle tangent) {
             Check(self.Watch(Convert(primal.ptr()), Convert(tangent.ptr())));
           })
      .def("start", [](ForwardAccumulator& self) { Check(self.Start()); })
      .def("stop", [](ForwardAccumulator& self) { Check(self.Stop()); })
      .def("recording", &ForwardAccumulator::recording)
      .def("jvp",
           [](const ForwardAccumulator& self, nb::handle value, bool zeros) {
             return Wrap(self.Jvp(Convert(value.ptr()), zeros));
           });
}

}  // namespace

void BindDerivatives(nb::module_& module) { BindAccumulator(module); }

}  // namespace tfn::python
