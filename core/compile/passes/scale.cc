#include <cmath>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/compile/passes/passes.h"
#include "core/compile/passes/rewriter.h"
#include "core/tensor/elements.h"

namespace tfn {
namespace {

// A value that is product(x, weights) + bias, where the weights and the bias
// depend on constants alone.
struct Affine {
  Instruction product;  // A CONV, or a MATMUL of rank 2.
  ValueId bias = -1;    // For each channel; -1 for none.
  bool scaled = false;
};

// Whether a factor leaves weights of any usual size finite and normal.
bool IsModerate(const Tensor& factors) {
  for (int64_t i = 0; i < factors.num_elements(); ++i) {
    const double size = std::abs(DoubleAt(factors, i));
    if (size != 0 && !(size >= 0x1p-40 && size <= 0x1p40)) return false;
  }
  return true;
}

class ScaleFolder {
 public:
  bool Visit(Rewriter& r, Instruction& instruction) {
    for (Program& region : instruction.regions) FoldScales(region);
    const tfn_op op = instruction.op;
    if (op == TFN_OP_CONV || op == TFN_OP_MATMUL) {
      const Type& result = r.type(instruction.outputs[0]);
      if (r.constant(instruction.inputs[1]) &&
          IsIn(result.dtype, SetOf(DType::kFloat32, DType::kFloat64)) &&
          (op == TFN_OP_CONV || result.rank() == 2)) {
        affine_[instruction.outputs[0]] = {instruction};
      }
    } else if (op == TFN_OP_ADD || op == TFN_OP_SUB || op == TFN_OP_MUL) {
      const int side =
          op != TFN_OP_SUB && r.constant(instruction.inputs[0]) ? 1 : 0;
      Extend(r, instruction, instruction.inputs[side],
             instruction.inputs[1 - side]);
    }
    return true;
  }

 private:
  // `instruction` combines `x` with `operand`.
  void Extend(Rewriter& r, Instruction& instruction, ValueId x,
              ValueId operand) {
    const auto found = affine_.find(x);
    if (found == affine_.end() || r.uses(x) != 1 || !r.constant(operand))
      return;
    const Type result = r.type(x);
    const Type& type = r.type(operand);
    const int64_t count = type.num_elements();
    if (r.type(instruction.outputs[0]) != result ||
        count != (type.rank() == 0 ? 1 : type.shape.back())) {
      return;
    }
    Affine affine = found->second;
    const bool multiplies = instruction.op == TFN_OP_MUL;
    // Two biases are added up only as part of folding a scale.
    if (multiplies ? !IsModerate(r.constant(operand))
                   : affine.bias >= 0 && !affine.scaled) {
      return;
    }

    const auto combine = [&](tfn_op op, ValueId a, ValueId b) {
      return r.Emit(
          op, {a, b}, {},
          {result.dtype, Broadcast(r.type(a).shape, r.type(b).shape)->dims()});
    };
    const ValueId row =
        r.Emit(TFN_OP_RESHAPE, {operand}, {}, {result.dtype, {count}});
    if (multiplies) {
      Instruction& product = affine.product;
      const bool transposed =
          product.op == TFN_OP_MATMUL && product.params[1] != 0;
      const ValueId factors = transposed ? r.Emit(TFN_OP_RESHAPE, {operand}, {},
                                                  {result.dtype, {count, 1}})
                                         : row;
      product.inputs[1] = combine(TFN_OP_MUL, product.inputs[1], factors);
      product.outputs[0] =
          r.Emit(product.op, product.inputs, product.params, result);
      affine.scaled = true;
    }
    if (affine.bias >= 0) {
      affine.bias = combine(instruction.op, affine.bias, row);
    } else if (instruction.op == TFN_OP_ADD) {
      affine.bias = row;
    } else if (instruction.op == TFN_OP_SUB) {
      affine.bias = r.Emit(TFN_OP_NEG, {row}, {}, r.type(row));
    }

    if (affine.scaled) {
      instruction.op = affine.bias >= 0 ? TFN_OP_ADD : TFN_OP_RESHAPE;
      instruction.inputs = {affine.product.outputs[0]};
      if (affine.bias >= 0) instruction.inputs.push_back(affine.bias);
    }
    affine_[instruction.outputs[0]] = std::move(affine);
  }

  absl::flat_hash_map<ValueId, Affine> affine_;
};

}  // namespace

void FoldScales(Program& program) {
  ScaleFolder folder;
  Rewriter::Run(program, [&](Rewriter& r, Instruction& instruction) {
    return folder.Visit(r, instruction);
  });
}

}  // namespace tfn
