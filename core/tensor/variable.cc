#include "core/tensor/variable.h"

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "core/tensor/status.h"

namespace tfn {
namespace {
std::atomic<uint64_t> next_id = 1;
}  // namespace

Variable::Variable(DType dtype, PartialShape shape, Options options)
    : Object(kTag),
      id_(next_id++),
      dtype_(dtype),
      shape_(std::move(shape)),
      options_(std::move(options)) {}

Tensor Variable::New(DType dtype, PartialShape shape, Options options) {
  return Tensor::Holding(std::unique_ptr<Variable>(
      new Variable(dtype, std::move(shape), std::move(options))));
}

absl::StatusOr<Tensor> Variable::Read() const {
  const std::scoped_lock lock(mutex_);
  if (!value_) return NoValueError();
  return value_;
}

absl::Status Variable::Write(Tensor value) {
  TFN_RETURN_IF_ERROR(CheckAssignable(value.dtype(), value.shape()));
  const std::scoped_lock lock(mutex_);
  std::swap(value_, value);
  return absl::OkStatus();
}

absl::Status Variable::CheckAssignable(DType dtype,
                                       const PartialShape& shape) const {
  if (dtype == dtype_ && shape_.Intersect(shape)) return absl::OkStatus();
  return ValueError("cannot assign a ", dtype, " value of shape ", shape,
                    " to variable `", name(), "`, which is ", dtype_,
                    " of shape ", shape_);
}

absl::Status Variable::NoValueError() const {
  return FailedPrecondition("variable `", name(),
                            "` is read before it has a value");
}

}  // namespace tfn
