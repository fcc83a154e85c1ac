// The factor itself stays out of the weights: rounding those would cost a
// result all its digits wherever the terms of its sum, or a mean, cancel.

#include "absl/container/flat_hash_set.h"
#include "core/compile/passes/passes.h"
#include "core/compile/passes/rewriter.h"

namespace tfn {

void SpreadScales(Program& program) {
  // Products with constant weights, and what constants have made of them.
  absl::flat_hash_set<ValueId> products;
  Rewriter::Run(program, [&](Rewriter& r, Instruction& instruction) {
    for (Program& region : instruction.regions) SpreadScales(region);
    const tfn_op op = instruction.op;
    if (op == TFN_OP_CONV || op == TFN_OP_MATMUL) {
      if (r.constant(instruction.inputs[1]) &&
          IsIn(r.type(instruction.outputs[0]).dtype,
               SetOf(DType::kFloat32, DType::kFloat64))) {
        products.insert(instruction.outputs[0]);
      }
      return true;
    }
    if (op != TFN_OP_ADD && op != TFN_OP_SUB && op != TFN_OP_MUL) return true;
    const int side =
        op != TFN_OP_SUB && r.constant(instruction.inputs[0]) ? 1 : 0;
    const ValueId x = instruction.inputs[side];
    ValueId& operand = instruction.inputs[1 - side];
    if (!products.contains(x) || r.uses(x) != 1 || !r.constant(operand))
      return true;
    products.insert(instruction.outputs[0]);
    const Type row = {r.type(x).dtype, {r.type(x).shape.back()}};
    if (r.type(operand).rank() == 0 && row.num_elements() > 1)
      operand = r.Emit(TFN_OP_STRIDED, {operand}, {0, 0}, row);
    return true;
  });
}

}  // namespace tfn
