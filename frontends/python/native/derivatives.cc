// Forward mode, and the gradients that need no tape of the user's.

#include "core/autodiff/accumulator.h"
#include "core/autodiff/graph_gradients.h"
#include "core/autodiff/recompute.h"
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

// `compute` returns a list of results.
nb::list Recompute(nb::handle compute) {
  return WrapAll(Take(RecomputeGradient([shared = Share(nb::borrow(compute))] {
    const Gil gil;
    return Guarded([&]() -> absl::StatusOr<Values> {
      return ToValues(nb::handle(shared.get())());
    });
  })));
}

}  // namespace

void BindDerivatives(nb::module_& module) {
  BindAccumulator(module);
  module.def("recompute_gradient", Recompute);
  module.def("record_from_graph", [](GradientTape& tape, nb::handle targets,
                                     nb::handle sources, nb::handle stops) {
    Check(RecordFromGraph(tape, ToValues(targets), ToValues(sources),
                          ToValues(stops)));
  });
  module.def("hessians", [](nb::handle targets, nb::handle sources) {
    return WrapAll(Take(Hessians(ToValues(targets), ToValues(sources))));
  });
}

}  // namespace tfn::python
