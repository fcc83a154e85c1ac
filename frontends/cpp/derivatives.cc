#include "tracefn/derivatives.h"

#include "core/autodiff/accumulator.h"
#include "core/autodiff/graph_gradients.h"
#include "core/autodiff/recompute.h"
#include "frontends/cpp/bridge.h"

namespace tracefn {

using internal::Bridge;
using internal::Check;
using internal::Tensors;

ForwardAccumulator::ForwardAccumulator()
    : accumulator_(std::make_unique<tfn::ForwardAccumulator>()) {}
ForwardAccumulator::~ForwardAccumulator() = default;

void ForwardAccumulator::stop_recording() { Check(accumulator_->Stop()); }
void ForwardAccumulator::resume_recording() { Check(accumulator_->Start()); }

void ForwardAccumulator::Start(const Tensors& primals,
                               const Tensors& tangents) {
  if (tangents.size() != primals.size()) {
    Check(tfn::ValueError("there are ", tangents.size(), " tangents for ",
                          primals.size(), " primals"));
  }
  for (size_t i = 0; i < primals.size(); ++i) {
    Check(accumulator_->Watch(Bridge::ToValue(primals[i]),
                              Bridge::ToValue(tangents[i])));
  }
  resume_recording();
}

Tensors ForwardAccumulator::Jvp(Tensors values, bool zeros) const {
  for (Tensor& value : values)
    value = Bridge::Wrap(accumulator_->Jvp(Bridge::ToValue(value), zeros));
  return values;
}

namespace internal {

Tensors Gradients(const Tensor& target, Tensors sources,
                  const GraphGradientOptions& options, Here here) {
  const tfn::OriginScope origin(ToCore(here));
  const tfn::Values targets = {Bridge::ToValue({target, here})};
  const tfn::Values values = ToCore(std::move(sources));
  tfn::GradientTape tape({});
  Check(tfn::RecordFromGraph(tape, targets, values,
                             ToCore(options.stop_gradients)));
  return FromCore(Take(tape.Gradient(targets, values,
                                     {Bridge::ValueOf(options.output_gradient)},
                                     options.zeros_if_unconnected)));
}

Tensors Hessians(const Tensor& target, Tensors sources, Here here) {
  const tfn::OriginScope origin(ToCore(here));
  return FromCore(Take(tfn::Hessians({Bridge::ToValue({target, here})},
                                     ToCore(std::move(sources)))));
}

Tensors RecomputeGradient(std::function<Tensors()> compute, Here here) {
  const tfn::OriginScope origin(ToCore(here));
  return FromCore(Take(tfn::RecomputeGradient([compute = std::move(compute)] {
    return Guarded<absl::StatusOr<tfn::Values>>(
        [&] { return ToCore(compute()); });
  })));
}

}  // namespace internal
}  // namespace tracefn
