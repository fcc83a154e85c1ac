#include "core/program/reference/reference.h"

#include <array>
#include <new>

#include "absl/container/inlined_vector.h"
#include "core/program/reference/kernels.h"
#include "core/program/reference/layout.h"
#include "core/tensor/memory_limit.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

using KernelFunction = absl::Status (*)(const reference::Call&);

constexpr auto kKernels = [] {
  std::array<KernelFunction, sdk::kPrimitiveLimit> kernels{};
  for (tfn_op op = 0; op < sdk::kPrimitiveLimit; ++op) {
    if (sdk::IsElementwise(op)) {
      kernels[op] = sdk::PrimitiveOf(op).arity == 1 ? reference::Unary
                                                    : reference::Binary;
    }
    if (sdk::Is(op, sdk::kConvolution)) kernels[op] = reference::Convolution;
    if (sdk::Is(op, sdk::kPool)) kernels[op] = reference::Pool;
    if (sdk::Is(op, sdk::kList)) kernels[op] = reference::List;
  }
  kernels[TFN_OP_SELECT] = reference::Select;
  kernels[TFN_OP_REDUCE] = reference::Reduce;
  kernels[TFN_OP_ARG_REDUCE] = reference::ArgReduce;
  kernels[TFN_OP_SCAN] = reference::Scan;
  kernels[TFN_OP_ARG_SORT] = reference::ArgSort;
  kernels[TFN_OP_RESHAPE] = reference::Reshape;
  kernels[TFN_OP_STRIDED] = reference::Strided;
  kernels[TFN_OP_CONCAT] = reference::Concat;
  kernels[TFN_OP_PAD] = reference::Pad;
  kernels[TFN_OP_IOTA] = reference::Iota;
  kernels[TFN_OP_GATHER] = reference::Gather;
  kernels[TFN_OP_SCATTER] = reference::Scatter;
  kernels[TFN_OP_RANDOM_BITS] = reference::RandomBits;
  kernels[TFN_OP_MATMUL] = reference::MatMul;
  return kernels;
}();

}  // namespace

absl::Status RunReference(const Instruction& instruction,
                          absl::Span<const Tensor* const> inputs,
                          absl::Span<Tensor* const> outputs) {
  const tfn_op op = instruction.op;
  const Composite::Kernel own = instruction.composite != nullptr
                                    ? instruction.composite->kernel
                                    : nullptr;
  const KernelFunction kernel = kKernels[sdk::PrimitiveOf(op).op];
  if (own == nullptr && kernel == nullptr) {
    return Unimplemented("primitive ", op, " (", instruction.name(),
                         ") has no reference kernel");
  }
  try {
    reference::TextTally::Reset();
    return own != nullptr
               ? own(instruction.params, inputs, outputs)
               : kernel({op, instruction.params, inputs, *outputs[0]});
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  }
}

Tensor EvaluateOnConstants(const Program& program,
                           const Instruction& instruction, const Type& output) {
  absl::InlinedVector<const Tensor*, 4> inputs;
  for (ValueId id : instruction.inputs)
    inputs.push_back(&program.values[id].constant);
  absl::StatusOr<Tensor> result = AllocateValue(output);
  return result.ok() && RunReference(instruction, inputs, {&*result}).ok()
             ? *std::move(result)
             : Tensor();
}

}  // namespace tfn
