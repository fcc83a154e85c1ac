#include "tracefn/tensor_array.h"

#include "core/ops/list/tensor_array.h"
#include "frontends/cpp/bridge.h"

namespace tracefn {

using internal::Bridge;
using internal::Take;
using internal::ToCore;

TensorArray::TensorArray(tfn::TensorArray array)
    : array_(std::make_shared<tfn::TensorArray>(std::move(array))) {}

TensorArray::TensorArray(DType dtype, const Operand& size,
                         const TensorArrayOptions& options) {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(size)));
  array_ = std::make_shared<tfn::TensorArray>(
      Take(tfn::TensorArray::New(ToCore(dtype), Bridge::ToValue(size),
                                 {options.dynamic_size, options.infer_shape,
                                  ToCore(options.element_shape)})));
}

DType TensorArray::dtype() const { return internal::FromCore(array_->dtype()); }

Shape TensorArray::element_shape() const {
  return internal::FromCore(array_->element_shape());
}

Tensor TensorArray::size(Here here) const {
  const tfn::OriginScope origin(ToCore(here));
  return Bridge::Wrap(array_->Size());
}

Tensor TensorArray::read(const Operand& index) const {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(index)));
  return Bridge::Wrap(array_->Read(Bridge::ToValue(index)));
}

Tensor TensorArray::gather(const Operand& indices) const {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(indices)));
  return Bridge::Wrap(array_->Gather(Bridge::ToValue(indices)));
}

Tensor TensorArray::stack(Here here) const {
  const tfn::OriginScope origin(ToCore(here));
  return Bridge::Wrap(array_->Stack());
}

Tensor TensorArray::concat(Here here) const {
  const tfn::OriginScope origin(ToCore(here));
  return Bridge::Wrap(array_->Concat());
}

TensorArray TensorArray::write(const Operand& index,
                               const Operand& value) const {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(index)));
  const tfn::Value element = Bridge::ToValue(value, array_->dtype());
  return TensorArray(Take(array_->Write(Bridge::ToValue(index), element)));
}

TensorArray TensorArray::scatter(const Operand& indices,
                                 const Operand& values) const {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(indices)));
  const tfn::Value rows = Bridge::ToValue(values, array_->dtype());
  return TensorArray(Take(array_->Scatter(Bridge::ToValue(indices), rows)));
}

TensorArray TensorArray::unstack(const Operand& values) const {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(values)));
  return TensorArray(
      Take(array_->Unstack(Bridge::ToValue(values, array_->dtype()))));
}

tfn::TensorArray& Bridge::CoreOf(const TensorArray& array) {
  return *array.array_;
}

TensorArray Bridge::Wrap(tfn::TensorArray array) {
  return TensorArray(std::move(array));
}

}  // namespace tracefn
