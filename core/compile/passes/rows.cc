// A language model reads only the last token of its last layers, and a
// classifier only the first. What is needed of each value is worked out from
// the slices backwards, and then only that is computed.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "core/compile/passes/passes.h"
#include "core/compile/passes/rewriter.h"

namespace tfn {
namespace {

// Of each `period` consecutive elements, `count` from `first` on. A reshape
// leaves it as it is.
struct Part {
  Part Times(int64_t n) const { return {period * n, first * n, count * n}; }
  bool operator==(const Part&) const = default;

  int64_t period = 0, first = 0, count = 0;
};

constexpr Part kNothing;
constexpr Part kAll = {1, 0, 1};

int64_t ElementsAfter(const Dims& shape, size_t axis) {
  return NumElements(DimsView(shape).subspan(axis + 1));
}

// What a STRIDED reads, if it reads that in order and it is half or less.
std::optional<Part> PartReadBy(const Program& program,
                               const Instruction& view) {
  const Dims& shape = program.type(view.outputs[0]).shape;
  const int64_t total = program.type(view.inputs[0]).num_elements();
  if (NumElements(shape) == 0) return std::nullopt;
  Part part = {total, view.params[0], 1};
  int64_t periods = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t stride = view.params[axis + 1];
    if (shape[axis] == 1) continue;
    if (periods == 1 && stride == part.count) {
      part.count *= shape[axis];
      continue;
    }
    if (periods == 1) part.period = stride;
    if (stride != part.period * periods) return std::nullopt;
    periods *= shape[axis];
  }
  if (part.period * periods != total || 2 * part.count > part.period ||
      part.first + part.count > part.period) {
    return std::nullopt;
  }
  return part;
}

// A part of an instruction's result as indices along one axis, each of which
// comes from the same index of the inputs.
struct Cut {
  // Null if the instruction cannot compute the part alone.
  static std::optional<Cut> Of(const Program& program,
                               const Instruction& instruction, Part part) {
    const tfn_op op = instruction.op;
    const bool suits = op <= TFN_OP_REDUCE || op == TFN_OP_MATMUL;
    if (!suits || CanFail(program, instruction) ||
        std::ranges::any_of(instruction.inputs, [&](ValueId id) {
          return program.type(id).num_elements() == 0;
        })) {
      return std::nullopt;
    }
    const Dims& shape = program.type(instruction.outputs[0]).shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t unit = ElementsAfter(shape, axis);
      const Part indices = {part.period / unit, part.first / unit,
                            part.count / unit};
      if (indices.Times(unit) != part || shape[axis] % indices.period != 0)
        continue;
      const size_t depth = shape.size() - axis;
      // Its columns would take a part of B, which is likely a packed weight.
      if (op == TFN_OP_MATMUL &&
          (depth == 1 || (depth == 2 && instruction.params[0] != 0))) {
        break;
      }
      return Cut{depth, indices};
    }
    return std::nullopt;
  }

  Part OfInput(const Program& program, const Instruction& instruction,
               size_t input) const {
    const Dims& shape = program.type(instruction.inputs[input]).shape;
    if (shape.size() < depth || shape[shape.size() - depth] == 1 ||
        (instruction.op == TFN_OP_MATMUL && depth == 2 && input == 1)) {
      return kAll;
    }
    return indices.Times(ElementsAfter(shape, shape.size() - depth));
  }

  Type Narrowed(Type type) const {
    int64_t& size = type.shape[type.shape.size() - depth];
    size = size / indices.period * indices.count;
    return type;
  }

  size_t depth;  // Of the axis, which is 1 for the last.
  Part indices;
};

bool KeepsElements(const Program& program, const Instruction& instruction) {
  return instruction.op == TFN_OP_RESHAPE &&
         program.type(instruction.inputs[0]).dtype ==
             program.type(instruction.outputs[0]).dtype;
}

// For each value, the part that is to be computed. Empty if no product shrinks.
std::vector<Part> FindNeeds(const Program& program) {
  std::vector<Part> needs(program.values.size());
  const auto need = [&](ValueId id, Part part) {
    needs[id] = needs[id] == kNothing || needs[id] == part ? part : kAll;
  };
  for (ValueId id : program.outputs) need(id, kAll);
  bool pays = false;
  for (const Instruction& instruction :
       program.instructions | std::views::reverse) {
    const bool is_partial = instruction.outputs.size() == 1 &&
                            needs[instruction.outputs[0]].period > 1;
    const Part part = is_partial ? needs[instruction.outputs[0]] : kAll;
    if (KeepsElements(program, instruction)) {
      need(instruction.inputs[0], needs[instruction.outputs[0]] = part);
      continue;
    }
    const std::optional<Cut> cut =
        is_partial ? Cut::Of(program, instruction, part) : std::nullopt;
    for (ValueId id : instruction.outputs) needs[id] = cut ? part : kAll;
    pays |= cut && instruction.op == TFN_OP_MATMUL;
    if (instruction.op == TFN_OP_STRIDED) {
      need(instruction.inputs[0],
           PartReadBy(program, instruction).value_or(kAll));
      continue;
    }
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      need(instruction.inputs[i],
           cut ? cut->OfInput(program, instruction, i) : kAll);
    }
  }
  return pays ? needs : std::vector<Part>();
}

void Narrow(Program& program, const std::vector<Part>& needs) {
  // What holds the needed part of a value that is no longer computed whole.
  std::vector<ValueId> parts(needs.size(), -1);
  Rewriter::Run(program, [&](Rewriter& r, Instruction& instruction) {
    const auto take = [&](ValueId id, Part part) {
      if (parts[id] >= 0) return parts[id];
      const Type& whole = r.type(id);
      return r.Emit(
          TFN_OP_STRIDED, {id}, {part.first, part.period, 1},
          {whole.dtype, {whole.num_elements() / part.period, part.count}});
    };
    if (instruction.op == TFN_OP_STRIDED && parts[instruction.inputs[0]] >= 0) {
      instruction.op = TFN_OP_RESHAPE;
      instruction.inputs[0] = parts[instruction.inputs[0]];
      instruction.params.clear();
    }
    if (instruction.outputs.empty()) return true;
    const ValueId result = instruction.outputs[0];
    if (needs[result] == kAll) return true;
    const std::optional<Cut> cut = Cut::Of(program, instruction, needs[result]);
    if (!cut) {  // A reshape.
      parts[result] = take(instruction.inputs[0], needs[result]);
      return false;
    }
    ValueIds inputs = instruction.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Part part = cut->OfInput(program, instruction, i);
      if (part == kAll) continue;
      const ValueId taken = take(inputs[i], part);
      inputs[i] =
          r.Emit(TFN_OP_RESHAPE, {taken}, {}, cut->Narrowed(r.type(inputs[i])));
    }
    parts[result] = r.Emit(instruction.op, std::move(inputs),
                           instruction.params, cut->Narrowed(r.type(result)));
    return false;
  });
}

}  // namespace

void SkipUnreadRows(Program& program) {
  bool has_product = false;
  for (Instruction& instruction : program.instructions) {
    for (Program& region : instruction.regions) SkipUnreadRows(region);
    has_product |= instruction.op == TFN_OP_MATMUL;
  }
  if (!has_product) return;
  if (const std::vector<Part> needs = FindNeeds(program); !needs.empty())
    Narrow(program, needs);
}

}  // namespace tfn
