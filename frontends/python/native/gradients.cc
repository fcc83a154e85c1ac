// Gradient tapes and custom gradients.

#include <memory>
#include <new>
#include <vector>

#include "core/autodiff/custom_gradient.h"
#include "core/autodiff/tape.h"
#include "frontends/python/native/convert.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

nb::list WrapGradients(absl::Span<const IndexedSlices> gradients) {
  static LazyAttr slices("_values.indexed_slices", "IndexedSlices");
  nb::list all;
  for (const IndexedSlices& each : gradients) {
    all.append(each.is_dense()
                   ? Wrap(each.values)
                   : (*slices)(Wrap(each.values), Wrap(each.indices),
                               Wrap(each.dense_shape)));
  }
  return all;
}

void BindTape(nb::module_& module) {
  nb::class_<GradientTape>(module, "Tape")
      .def("__init__",
           [](GradientTape* self, bool persistent,
              bool watch_accessed_variables) {
             new (self) GradientTape({persistent, watch_accessed_variables});
           })
      .def("start", [](GradientTape& self) { Check(self.Start()); })
      .def("stop", [](GradientTape& self) { Check(self.Stop()); })
      .def("recording", &GradientTape::recording)
      .def("reset", &GradientTape::Reset)
      .def("watch",
           [](GradientTape& self, nb::handle values) {
             for (const Value& value : ToValues(values))
               Check(self.Watch(value));
           })
      .def("watched_variables",
           [](const GradientTape& self) {
             return WrapAll(self.watched_variables());
           })
      .def("gradient",
           [](GradientTape& self, nb::handle targets, nb::handle sources,
              nb::handle seeds, bool zeros) {
             return WrapGradients(
                 Take(self.SparseGradient(ToValues(targets), ToValues(sources),
                                          OptionalValues(seeds), zeros)));
           })
      .def("jacobian",
           [](GradientTape& self, nb::handle target, nb::handle sources,
              bool zeros, int64_t at_once) {
             return WrapAll(Take(self.Jacobian(
                 Convert(target.ptr()), ToValues(sources), zeros, at_once)));
           })
      .def("batch_jacobian",
           [](GradientTape& self, nb::handle target, nb::handle source,
              bool zeros, int64_t at_once) {
             const Values both = ToValues(nb::make_tuple(target, source));
             return Wrap(self.BatchJacobian(both[0], both[1], zeros, at_once));
           });
}

// `forward` returns a list of results, and a function from the lists of their
// gradients and of variables' handles to a list of gradients.
nb::list WithGradient(nb::handle forward, nb::handle inputs) {
  const auto run = [&] {
    const Gil gil;
    return Guarded([&]() -> absl::StatusOr<CustomResult> {
      const nb::object returned = forward();
      return CustomResult{ToValues(returned[0]),
                          [backward = Share(returned[1])](ValueSpan gradients,
                                                          ValueSpan variables) {
                            const Gil gil;
                            return Guarded([&]() -> absl::StatusOr<Values> {
                              return OptionalValues(nb::handle(backward.get())(
                                  WrapAll(gradients), WrapAll(variables)));
                            });
                          }};
    });
  };
  return WrapAll(Take(CustomGradient(run, ToValues(inputs))));
}

}  // namespace

void BindGradients(nb::module_& module) {
  BindTape(module);
  module.def("with_gradient", WithGradient);
}

}  // namespace tfn::python
