// The core's optimizers. Their settings cross as a dict of numbers.

#include "core/autodiff/optimizer.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/unique_ptr.h>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "frontends/python/native/convert.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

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

// Each is a tensor, None, or a tuple of the two or three parts of slices.
std::vector<IndexedSlices> ToGradients(nb::handle objects) {
  std::vector<IndexedSlices> gradients;
  for (nb::handle each : objects) {
    if (!PyTuple_Check(each.ptr())) {
      gradients.push_back({each.is_none() ? Value() : Convert(each.ptr())});
      continue;
    }
    Values parts = ToValues(each);
    parts.resize(3);
    gradients.push_back({parts[0], parts[1], parts[2]});
  }
  return gradients;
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

// For each entry, a list of its weights and its slots, with None for a null.
nb::list Unclaimed(const Optimizer& self) {
  const auto wrap = [](const Tensor& tensor) {
    return tensor ? Wrap(tensor) : nb::none();
  };
  nb::list all;
  for (const UnclaimedSlots::Entry& entry : self.unclaimed()->Rest()) {
    nb::list tensors;
    tensors.append(wrap(entry.weights));
    for (const Tensor& slot : entry.slots) tensors.append(wrap(slot));
    all.append(tensors);
  }
  return all;
}

std::unique_ptr<Optimizer> Resume(nb::handle settings, nb::handle learning_rate,
                                  nb::handle iterations, nb::handle trained,
                                  nb::handle unclaimed, bool is_traced) {
  const Values both = ToValues(nb::make_tuple(learning_rate, iterations));
  Optimizer::State state = {both[0], both[1]};
  for (nb::handle handles : trained) state.trained.push_back(ToValues(handles));
  for (nb::handle tensors : unclaimed) {
    state.unclaimed.push_back(OptionalValues(tensors));
  }
  state.is_traced = is_traced;
  return Take(Optimizer::Resume(ToOptions(settings), state));
}

}  // namespace

void BindOptimizer(nb::module_& module) {
  nb::class_<Optimizer>(module, "Optimizer")
      .def_static("make",
                  [](nb::handle settings) {
                    return Take(Optimizer::New(ToOptions(settings)));
                  })
      .def_static("resume", Resume)
      .def("configure",
           [](Optimizer& self, nb::handle settings) {
             Check(self.Configure(ToOptions(settings)));
           })
      .def("is_traced", &Optimizer::is_traced)
      .def("trained", Trained)
      .def("unclaimed", Unclaimed)
      .def("apply",
           [](Optimizer& self, nb::handle gradients, nb::handle variables) {
             Check(
                 self.ApplySparse(ToGradients(gradients), ToValues(variables)));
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
