// Gradient tapes, custom gradients and optimizers.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/unique_ptr.h>

#include <memory>
#include <new>
#include <optional>
#include <vector>

#include "core/autodiff/custom_gradient.h"
#include "core/autodiff/optimizer.h"
#include "core/autodiff/tape.h"
#include "frontends/python/native/convert.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

// None stands for a null value.
Values OptionalValues(nb::handle objects) {
  Values values;
  for (nb::handle object : objects) {
    values.push_back(object.is_none() ? Value() : Convert(object.ptr()));
  }
  return values;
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
             return WrapAll(
                 Take(self.Gradient(ToValues(targets), ToValues(sources),
                                    OptionalValues(seeds), zeros)));
           })
      .def("jacobian",
           [](GradientTape& self, nb::handle target, nb::handle sources,
              bool zeros) {
             return WrapAll(Take(self.Jacobian(Convert(target.ptr()),
                                               ToValues(sources), zeros)));
           })
      .def("batch_jacobian", [](GradientTape& self, nb::handle target,
                                nb::handle source, bool zeros) {
        const Values both = ToValues(nb::make_tuple(target, source));
        return Wrap(self.BatchJacobian(both[0], both[1], zeros));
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

Optimizer::Options ToOptions(nb::handle settings) {
  const auto number = [&](const char* name) {
    return nb::cast<double>(settings[name]);
  };
  const auto limit = [&](const char* name) {
    return nb::cast<std::optional<double>>(settings[name]);
  };
  Optimizer::Options options = {
      .learning_rate = number("learning_rate"),
      .weight_decay = number("weight_decay"),
      .clipnorm = limit("clipnorm"),
      .clipvalue = limit("clipvalue"),
      .global_clipnorm = limit("global_clipnorm"),
  };
  if (nb::borrow<nb::dict>(settings).contains("momentum")) {
    options.rule = Optimizer::Sgd{number("momentum"), number("nesterov") != 0};
  } else {
    options.rule = Optimizer::Adam{number("beta_1"), number("beta_2"),
                                   number("epsilon"), number("amsgrad") != 0};
  }
  return options;
}

std::unique_ptr<Optimizer> NewOptimizer(nb::handle settings) {
  return Take(Optimizer::New(ToOptions(settings)));
}

// `trained` is as Trained gives it.
std::unique_ptr<Optimizer> ResumeOptimizer(nb::handle settings,
                                           nb::handle learning_rate,
                                           nb::handle iterations,
                                           nb::handle trained) {
  const Values both = ToValues(nb::make_tuple(learning_rate, iterations));
  Optimizer::State state = {both[0], both[1]};
  for (nb::handle handles : trained) state.trained.push_back(ToValues(handles));
  return Take(Optimizer::Resume(ToOptions(settings), state));
}

// For each variable that it has seen, a list of that handle and its slots'.
nb::list Trained(Optimizer& self) {
  nb::list all;
  for (const Tensor& handle : self.seen()) {
    nb::list handles = WrapAll(Take(self.SlotsFor(handle)));
    handles.insert(0, Wrap(handle));
    all.append(handles);
  }
  return all;
}

}  // namespace

void BindGradients(nb::module_& module) {
  BindTape(module);
  module.def("with_gradient", WithGradient);
  nb::class_<Optimizer>(module, "Optimizer")
      .def_static("make", NewOptimizer)
      .def_static("resume", ResumeOptimizer)
      .def("trained", Trained)
      .def("apply",
           [](Optimizer& self, nb::handle gradients, nb::handle variables) {
             Check(self.Apply(OptionalValues(gradients), ToValues(variables)));
           })
      .def("learning_rate",
           [](const Optimizer& self) { return Wrap(self.learning_rate()); })
      .def("iterations",
           [](const Optimizer& self) { return Wrap(self.iterations()); })
      .def("variables", [](const Optimizer& self) {
        const std::vector<Tensor> handles = self.variables();
        return WrapAll(Values(handles.begin(), handles.end()));
      });
}

}  // namespace tfn::python
