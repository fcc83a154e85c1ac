#include "core/ops/kit/host_op.h"

#include "core/tensor/elements.h"
#include "core/tensor/memory_limit.h"

namespace tfn {

std::function<absl::Status(HostContext&)> HostKernel(
    std::function<absl::Status(HostOp&)> run) {
  return [run = std::move(run)](HostContext& context) {
    HostOp op(context);
    TFN_RETURN_IF_ERROR(op.Prepare());
    return run(op);
  };
}

absl::Status HostOp::Prepare() {
  const int count = num_inputs();
  absl::InlinedVector<ValueInfo, 4> infos(count);
  absl::InlinedVector<const ValueInfo*, 4> pointers;
  inputs_.resize(count);
  for (int i = 0; i < count; ++i) {
    TFN_ASSIGN_OR_RETURN(inputs_[i], context_.OnHost(i));
    infos[i] = {TensorSpec::Of(inputs_[i])};
    if (!infos[i].is_handle()) infos[i].constant = inputs_[i];
    pointers.push_back(&infos[i]);
  }
  TFN_ASSIGN_OR_RETURN(inferred_, CheckTypes(node(), pointers));
  return InferContext(node(), pointers, inferred_).Run();
}

int64_t HostOp::Int(int i) const { return IntAt(inputs_[i], 0); }

Dims HostOp::Ints(int i) const { return IntsOf(inputs_[i]); }

absl::Status HostOp::Output(int output, absl::StatusOr<Tensor> tensor) const {
  TFN_ASSIGN_OR_RETURN(outputs()[output], std::move(tensor));
  return absl::OkStatus();
}

absl::Status HostOp::OutputInts(int output, DimsView values) const {
  const DType dtype = inferred(output).dtype;
  TFN_RETURN_IF_ERROR(
      Output(output, Tensor::Allocate(dtype, {std::ssize(values)})));
  absl::Status status;
  VisitDType<kIntegers>(dtype, [&]<typename T>() {
    T* next = outputs()[output].mutable_elements<T>().data();
    for (const int64_t value : values) {
      if (!std::in_range<T>(value)) {
        status = InvalidArgument(value, " does not fit in ", dtype);
        return;
      }
      *next++ = static_cast<T>(value);
    }
  });
  return status;
}

absl::Status HostOp::Check() {
  until_check_ = kWorkBetweenChecks;
  watch_.Begin();
  long_work_.Begin();
  return CheckCancel();
}

absl::Status HostOp::Reserve(int64_t count, int64_t bytes_each) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes) ||
      __builtin_add_overflow(reserved_, bytes, &reserved_) ||
      !HasRoomFor(reserved_)) {
    return OutOfMemory(absl::StrCat("the result of ", node().op->name));
  }
  return Step(static_cast<int64_t>(bytes));
}

absl::Status InferEachElement(InferContext& c) {
  for (int i = 1; i < c.num_inputs(); ++i)
    TFN_RETURN_IF_ERROR(c.CheckScalar(i));
  return c.Output(c.shape(0));
}

std::function<absl::Status(InferContext&)> InferRanks(
    Dims input_ranks, std::vector<PartialShape> output_shapes) {
  return [ranks = std::move(input_ranks),
          shapes = std::move(output_shapes)](InferContext& c) {
    for (int i = 0; i < std::ssize(ranks); ++i) {
      if (ranks[i] == kUnknown) continue;
      TFN_RETURN_IF_ERROR(c.ShapeOfRank(i, ranks[i]).status());
    }
    for (int i = 0; i < std::ssize(shapes); ++i) c.output(i).shape = shapes[i];
    return absl::OkStatus();
  };
}

}  // namespace tfn
