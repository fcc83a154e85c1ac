#include "core/trace/shadow_variables.h"

#include <utility>

#include "core/tensor/variable.h"

namespace tfn {

void ShadowVariables::Add(const Tensor& handle, Tensor value) {
  const auto& variable = handle.object<Variable>();
  Tensor shadow = Variable::New(variable.dtype(), variable.shape(),
                                {variable.name(), variable.trainable()});
  shadow.object<Variable>().locked_value() = std::move(value);
  shadows_[handle.identity()] = std::move(shadow);
}

const Tensor& ShadowVariables::Find(const Tensor& tensor) const {
  if (const auto found = shadows_.find(tensor.identity());
      found != shadows_.end()) {
    return found->second;
  }
  return outer_ == nullptr ? tensor : outer_->Find(tensor);
}

}  // namespace tfn
