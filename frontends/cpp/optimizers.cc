#include "tracefn/optimizers.h"

#include "core/autodiff/optimizer.h"
#include "frontends/cpp/bridge.h"

namespace tracefn {
namespace {

using internal::Bridge;

std::shared_ptr<tfn::Optimizer> Make(tfn::Optimizer::Options options,
                                     const Clipping& clip) {
  options.clipnorm = clip.norm;
  options.clipvalue = clip.value;
  options.global_clipnorm = clip.global_norm;
  return internal::Take(tfn::Optimizer::New(options));
}

std::shared_ptr<tfn::Optimizer> MakeAdam(const AdamOptions& options,
                                         double default_decay) {
  const tfn::Optimizer::Adam rule = {options.beta_1, options.beta_2,
                                     options.epsilon, options.amsgrad};
  return Make({rule, options.learning_rate,
               options.weight_decay.value_or(default_decay)},
              options.clip);
}

}  // namespace

SGD::SGD(const SGDOptions& options)
    : Optimizer(Make({tfn::Optimizer::Sgd{options.momentum, options.nesterov},
                      options.learning_rate, options.weight_decay},
                     options.clip)) {}

Adam::Adam(const AdamOptions& options) : Optimizer(MakeAdam(options, 0)) {}

AdamW::AdamW(const AdamOptions& options)
    : Optimizer(MakeAdam(options, 0.004)) {}

void Optimizer::apply_gradients(std::span<const Tensor> gradients,
                                const std::vector<Variable>& variables,
                                internal::Here here) const {
  std::vector<IndexedSlices> dense;
  for (const Tensor& gradient : gradients) dense.push_back({gradient});
  apply_gradients(dense, variables, here);
}

void Optimizer::apply_gradients(std::span<const IndexedSlices> gradients,
                                const std::vector<Variable>& variables,
                                internal::Here here) const {
  std::vector<tfn::IndexedSlices> values;
  for (const IndexedSlices& each : gradients) {
    values.push_back({Bridge::ValueOf(each.values),
                      Bridge::ValueOf(each.indices),
                      Bridge::ValueOf(each.dense_shape)});
  }
  tfn::Values handles;
  for (const Variable& variable : variables) {
    handles.emplace_back(Bridge::HandleOf(variable));
  }
  const tfn::OriginScope origin(internal::ToCore(here));
  internal::Check(core_->ApplySparse(values, handles));
}

Variable Optimizer::learning_rate() const {
  return Bridge::VariableOf(core_->learning_rate());
}

Variable Optimizer::iterations() const {
  return Bridge::VariableOf(core_->iterations());
}

std::vector<Variable> Optimizer::variables() const {
  std::vector<Variable> variables;
  for (tfn::Tensor& handle : core_->variables()) {
    variables.push_back(Bridge::VariableOf(std::move(handle)));
  }
  return variables;
}

}  // namespace tracefn
