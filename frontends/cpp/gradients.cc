#include "tracefn/gradients.h"

#include "core/autodiff/custom_gradient.h"
#include "core/autodiff/tape.h"
#include "frontends/cpp/bridge.h"

namespace tracefn {
namespace {

using internal::Bridge;
using internal::Check;
using internal::FromCore;
using internal::Take;
using internal::Tensors;
using internal::ToCore;

std::vector<Variable> VariablesOf(tfn::ValueSpan handles) {
  std::vector<Variable> variables;
  for (const tfn::Value& handle : handles) {
    variables.push_back(Bridge::VariableOf(Take(handle.ToHost())));
  }
  return variables;
}

}  // namespace

Tensor IndexedSlices::to_dense(internal::Here here) const {
  const tfn::OriginScope origin(ToCore(here));
  return Bridge::Wrap(
      tfn::ToDense({Bridge::ValueOf(values), Bridge::ValueOf(indices),
                    Bridge::ValueOf(dense_shape)}));
}

GradientTape::GradientTape(const TapeOptions& options)
    : tape_(std::make_unique<tfn::GradientTape>(tfn::GradientTape::Options{
          options.persistent, options.watch_accessed_variables})) {
  Check(tape_->Start());
}

GradientTape::~GradientTape() = default;

std::vector<Variable> GradientTape::watched_variables() const {
  return VariablesOf(tape_->watched_variables());
}

void GradientTape::stop_recording() { Check(tape_->Stop()); }
void GradientTape::resume_recording() { Check(tape_->Start()); }
void GradientTape::reset() { tape_->Reset(); }

void GradientTape::Watch(const Tensor& source) {
  Check(tape_->Watch(Bridge::ToValue(source)));
}

Tensors GradientTape::Gradient(const Tensor& target, Tensors sources,
                               const GradientOptions& options, Here here) {
  const tfn::OriginScope origin(ToCore(here));
  // In a trace, an optimizer finds the slices behind each of these.
  Tensors gradients;
  for (const tfn::IndexedSlices& each : Take(tape_->SparseGradient(
           {Bridge::ToValue({target, here})}, ToCore(std::move(sources)),
           {Bridge::ValueOf(options.output_gradient)},
           options.zeros_if_unconnected))) {
    gradients.push_back(Bridge::Wrap(tfn::ToDense(each)));
  }
  return gradients;
}

std::vector<IndexedSlices> GradientTape::sparse_gradient(
    const Tensor& target, const std::vector<Variable>& sources,
    const GradientOptions& options, Here here) {
  const tfn::OriginScope origin(ToCore(here));
  tfn::Values handles;
  for (const Variable& each : sources)
    handles.emplace_back(Bridge::HandleOf(each));
  std::vector<IndexedSlices> gradients;
  for (const tfn::IndexedSlices& each :
       Take(tape_->SparseGradient({Bridge::ToValue({target, here})}, handles,
                                  {Bridge::ValueOf(options.output_gradient)},
                                  options.zeros_if_unconnected))) {
    gradients.push_back({Bridge::Wrap(each.values), Bridge::Wrap(each.indices),
                         Bridge::Wrap(each.dense_shape)});
  }
  return gradients;
}

Tensors GradientTape::Jacobian(const Tensor& target, Tensors sources,
                               bool zeros, Here here) {
  const tfn::OriginScope origin(ToCore(here));
  return FromCore(Take(tape_->Jacobian(Bridge::ToValue({target, here}),
                                       ToCore(std::move(sources)), zeros)));
}

Tensor GradientTape::BatchJacobian(const Tensor& target, const Tensor& source,
                                   bool zeros, Here here) {
  const tfn::OriginScope origin(ToCore(here));
  return Bridge::Wrap(tape_->BatchJacobian(
      Bridge::ToValue({target, here}), Bridge::ToValue({source, here}), zeros));
}

namespace internal {

Tensor Watched(const Variable& variable) {
  return Bridge::Wrap(Bridge::HandleOf(variable));
}

Tensors CustomGradient(const std::function<CustomResult()>& forward,
                       Tensors inputs, Here here) {
  const auto run = [&] {
    CustomResult made = forward();
    auto backward = [backward = std::move(made.backward)](
                        tfn::ValueSpan gradients, tfn::ValueSpan handles) {
      return Guarded<absl::StatusOr<tfn::Values>>([&] {
        tfn::Values values;
        for (const Tensor& gradient :
             backward(FromCore(gradients), VariablesOf(handles))) {
          values.push_back(Bridge::ValueOf(gradient));
        }
        return values;
      });
    };
    return tfn::CustomResult{ToCore(std::move(made.results)),
                             std::move(backward)};
  };
  const tfn::OriginScope origin(ToCore(here));
  return FromCore(Take(tfn::CustomGradient(
      [&] { return Guarded<absl::StatusOr<tfn::CustomResult>>(run); },
      ToCore(std::move(inputs)))));
}

}  // namespace internal
}  // namespace tracefn
