#include "tracefn/nest.h"

#include "core/ops/list/tensor_array.h"
#include "frontends/cpp/bridge.h"

namespace tracefn::internal {

void Flat::Add(const TensorSpec& spec) {
  AddValue(nullptr);
  specs_.push_back(&spec);
}

void Flat::Add(const Variable& variable) {
  const Variable* const address = &variable;
  variables_.Append(&address, 1);
  AddKey(variable.id());
}

void Flat::Add(const TensorArray& array) {
  const tfn::TensorArray& core = Bridge::CoreOf(array);
  AddValue(&core.flow());
  AddKey(core.dtype());
  AddKey(core.dynamic_size());
  AddKey(core.infer_shape());
  if (is_call_) {
    Flatten(array.element_shape(), *this);
  } else {
    AddKey(core.static_size());
  }
}

Tensors Flat::CopyTensors() const {
  if (!specs_.empty()) {
    Throw(tfn::TypeError("only get_concrete_function takes a TensorSpec"));
  }
  Tensors tensors;
  tensors.reserve(values().size());
  for (const tfn::Value* value : values()) {
    tensors.push_back(Bridge::Wrap(*value));
  }
  return tensors;
}

TensorArray Source::NextLike(const TensorArray& array) {
  const tfn::TensorArray& like = Bridge::CoreOf(array);
  const tfn::Value flow = Bridge::ValueOf(Next());
  return Bridge::Wrap(is_call_ ? like.Detached(flow) : like.WithFlow(flow));
}

}  // namespace tracefn::internal
