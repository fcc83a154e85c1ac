#include "backends/vulkan/kernels/loop_code.h"

#include <algorithm>
#include <bit>

#include "backends/common/failures.h"
#include "core/plugin/sdk_program.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;
using fusion::Instruction;

bool IsAligned(const fusion::Layout& layout) {
  return layout.back().stride == 1 &&
         std::all_of(layout.begin(), layout.end() - 1,
                     [](fusion::Axis axis) { return axis.stride % 4 == 0; });
}

// The immediate of a constant, without what lies above its dtype.
uint64_t OwnBits(const Instruction& constant) {
  const int64_t spare = 64 - 8 * sdk::DTypeSize(constant.dtype);
  return static_cast<uint64_t>(constant.immediate) << spare >> spare;
}

bool IsSquare(const fusion::FusedLoop& loop, const Instruction& instruction) {
  if (instruction.op != TFN_OP_POW) return false;
  const Instruction& power = loop.code[instruction.operands[1]];
  return power.op == fusion::kConstant && power.dtype == TFN_FLOAT32 &&
         OwnBits(power) == std::bit_cast<uint32_t>(2.0F);
}

// Whether the instruction can fail, given what is known of its operands.
bool NeedsCheck(const fusion::FusedLoop& loop, int32_t instruction) {
  const Instruction& each = loop.code[instruction];
  if (!fusion::CanFail(each)) return false;
  const Instruction& y = loop.code[each.operands[1]];
  const bool known = y.op == fusion::kConstant;
  if (each.op != TFN_OP_POW) return !known || OwnBits(y) == 0;
  return IsSigned(RegisterType(each.dtype)) &&
         (!known || OwnBits(y) >> (8 * sdk::DTypeSize(y.dtype) - 1) != 0);
}

}  // namespace

Sizes StridesOf(const fusion::Layout& layout) {
  Sizes strides;
  for (const fusion::Axis& axis : layout) strides.push_back(axis.stride);
  return strides;
}

LoopCode::LoopCode(Target& target, Kernel& kernel, const PlacedLoop& placed,
                   int width)
    : kernel_(kernel), loop_(placed.loop), width_(width) {
  Sizes sizes;
  for (const auto& dim : loop_.dims) sizes.push_back(dim.size);
  dense_ = StridesOf(fusion::DenseLayout(sizes));
  for (size_t i = 0; i < loop_.loads.size(); ++i) {
    const fusion::View& view = loop_.loads[i];
    loads_.push_back(kernel.Read(placed.loads[i], view.dtype,
                                 width > 1 && IsAligned(view.layout)));
  }
  for (size_t i = 0; i < loop_.stores.size(); ++i) {
    const Instruction& stored = loop_.code[loop_.stores[i].instruction];
    stores_.push_back(kernel.Write(placed.stores[i], stored.dtype,
                                   width > 1 && !stored.per_row));
  }
  for (int32_t i = 0; i < std::ssize(loop_.code); ++i) {
    const Instruction& each = loop_.code[i];
    if (each.op == fusion::kConstant) constants_[i] = Constant(i);
    if (!NeedsCheck(loop_, i)) continue;
    checks_[i] =
        target.AddCheck({each.origin, fusion::ArithmeticFailure(each)});
  }
}

// A driver does much better with an integer that it can see, but a float, such
// as a rate or one over a size, would only multiply the pipelines.
Val LoopCode::Constant(int32_t index) {
  const Instruction& constant = loop_.code[index];
  if (sdk::IsFloat(constant.dtype)) {
    return kernel_.Number(constant.dtype, OwnBits(constant));
  }
  return kernel_.Literal(constant.dtype, OwnBits(constant));
}

const Vals& LoopCode::Get(Scope& scope, int32_t instruction) {
  const Instruction& each = loop_.code[instruction];
  if (each.per_row && scope.row != nullptr) {
    return scope.row->results.at(instruction);
  }
  const auto [entry, is_new] = scope.results.try_emplace(instruction);
  if (is_new) entry->second = Compute(scope, instruction);
  return entry->second;
}

Vals LoopCode::Load(Scope& scope, const Instruction& instruction) {
  const fusion::Layout& layout = loop_.loads[instruction.immediate].layout;
  const Elements& elements = loads_[instruction.immediate];
  const Val at = scope.offset(StridesOf(layout));
  if (width_ == 1 || layout.back().stride == 0) return {elements.Load(at)};
  if (layout.back().stride == 1) return elements.Load(at, width_);
  const Val stride = kernel_.Size(layout.back().stride);
  Vals values;
  for (int i = 0; i < width_; ++i) {
    values.push_back(elements.Load(at + stride * i));
  }
  return values;
}

Vals LoopCode::Compute(Scope& scope, int32_t index) {
  const Instruction& instruction = loop_.code[index];
  if (instruction.op == fusion::kConstant) return {constants_.at(index)};
  if (instruction.op == fusion::kLoad) return Load(scope, instruction);
  Vals results;
  if (instruction.op == TFN_OP_IOTA) {
    for (int i = 0; i < width_; ++i) {
      results.push_back(
          Cast(scope.offset(dense_) + i, TFN_UINT32, instruction.dtype));
    }
    return results;
  }
  std::vector<Vals> operands;
  size_t count = 1;
  for (const int32_t operand : instruction.operands) {
    if (operand < 0) continue;
    count = std::max(count, operands.emplace_back(Get(scope, operand)).size());
  }
  for (size_t i = 0; i < count; ++i) {
    Vals lane;
    for (const Vals& operand : operands) {
      lane.push_back(operand[i % operand.size()]);
    }
    results.push_back(Apply(scope, index, lane));
  }
  return results;
}

Val LoopCode::Apply(const Scope& scope, int32_t index, const Vals& operands) {
  const Instruction& instruction = loop_.code[index];
  const tfn_op op = instruction.op;
  const tfn_dtype dtype = loop_.code[instruction.operands[0]].dtype;
  const Val x = operands[0];
  if (op == TFN_OP_RESHAPE) return Decode(Encode(x, dtype), instruction.dtype);
  if (op == TFN_OP_CAST) return Cast(x, dtype, instruction.dtype);
  if (op == TFN_OP_SELECT) return Select(x, operands[1], operands[2]);
  if (operands.size() == 1) return Unary(op, dtype, x);
  if (IsSquare(loop_, instruction)) return x * x;
  const Val y = operands[1];
  if (const auto check = checks_.find(index); check != checks_.end()) {
    const Val bad = op == TFN_OP_POW ? y < 0 : Eq(y, 0);
    kernel_.Fail(scope.valid.shader != nullptr ? bad & scope.valid : bad,
                 check->second);
  }
  return Binary(op, dtype, x, y);
}

void LoopCode::Complete(Scope& scope, bool per_row) {
  const auto need = [&](int32_t instruction) {
    if (loop_.code[instruction].per_row == per_row) Get(scope, instruction);
  };
  for (const auto& check : checks_) need(check.first);
  for (const fusion::Store& store : loop_.stores) need(store.instruction);
}

void LoopCode::Store(Scope& scope, bool per_row, Val index) {
  for (size_t i = 0; i < stores_.size(); ++i) {
    const int32_t instruction = loop_.stores[i].instruction;
    if (loop_.code[instruction].per_row != per_row) continue;
    Vals values = scope.results.at(instruction);
    values.resize(per_row ? 1 : width_, Val(values[0]));
    stores_[i].Store(index, values);
  }
}

}  // namespace tfn::vulkan
