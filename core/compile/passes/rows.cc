// A language model reads only the last token of its last layers, and a
// classifier only the first. What is needed of each value is worked out from
// the slices backwards, and then only that is computed.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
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
  bool is_partial() const { return period > 1; }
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
    const Program* const definition = instruction.definition();
    const bool suits = sdk::Is(op, sdk::kElementwise | sdk::kMatMul) ||
                       op == TFN_OP_REDUCE || definition != nullptr;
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
      const Cut cut = {depth, indices};
      if (definition != nullptr && cut.Through(*definition).empty()) break;
      return cut;
    }
    return std::nullopt;
  }

  // What is needed of each value of a composite's definition. Empty unless the
  // same instructions, on smaller inputs, give the part: only then is it still
  // the composite that its name says.
  std::vector<Part> Through(const Program& definition) const {
    std::vector<Part> needs(definition.values.size());
    const auto need = [&](ValueId id, Part part) {
      const Part before = std::exchange(needs[id], part);
      return (before == kNothing || before == part) &&
             !(part.is_partial() && definition.values[id].constant);
    };
    const ValueId result = definition.outputs[0];
    if (!need(result, OfShape(definition.type(result).shape))) return {};
    for (const Instruction& inner :
         definition.instructions | std::views::reverse) {
      const auto cut = std::ranges::find_if(
          inner.outputs, [&](ValueId id) { return needs[id].is_partial(); });
      const bool is_cut = cut != inner.outputs.end();
      if (is_cut && (inner.outputs.size() > 1 ||
                     Of(definition, inner, needs[*cut]) != *this)) {
        return {};
      }
      for (size_t i = 0; i < inner.inputs.size(); ++i) {
        if (!need(inner.inputs[i],
                  is_cut ? OfInput(definition, inner, i) : kAll)) {
          return {};
        }
      }
    }
    return needs;
  }

  Part OfShape(const Dims& shape) const {
    return indices.Times(ElementsAfter(shape, shape.size() - depth));
  }

  Part OfInput(const Program& program, const Instruction& instruction,
               size_t input) const {
    if (const Program* definition = instruction.definition()) {
      const Part part = Through(*definition)[definition->inputs[input]];
      return part.is_partial() ? part : kAll;
    }
    const Dims& shape = program.type(instruction.inputs[input]).shape;
    if (shape.size() < depth || shape[shape.size() - depth] == 1 ||
        (instruction.op == TFN_OP_MATMUL && depth == 2 && input == 1)) {
      return kAll;
    }
    return OfShape(shape);
  }

  Type Narrowed(Type type) const {
    int64_t& size = type.shape[type.shape.size() - depth];
    size = size / indices.period * indices.count;
    return type;
  }

  // The composite of the instruction that gives the part; null if it is none.
  std::shared_ptr<const Composite> Narrowed(const Instruction& whole) const {
    if (whole.definition() == nullptr) return nullptr;
    Program definition = *whole.definition();
    const std::vector<Part> needs = Through(definition);
    for (Instruction& inner : definition.instructions) {
      if (needs[inner.outputs[0]].is_partial())
        inner.composite = Narrowed(inner);
    }
    for (size_t id = 0; id < needs.size(); ++id) {
      Type& type = definition.values[id].type;
      if (needs[id].is_partial()) type = Narrowed(type);
    }
    return std::make_shared<Composite>(
        Composite{whole.composite->name, std::move(definition)});
  }

  bool operator==(const Cut&) const = default;

  size_t depth;  // Of the axis, which is 1 for the last.
  Part indices;
};

bool KeepsElements(const Program& program, const Instruction& instruction) {
  return instruction.op == TFN_OP_RESHAPE &&
         program.type(instruction.inputs[0]).dtype ==
             program.type(instruction.outputs[0]).dtype;
}

bool IsCostly(const Instruction& instruction) {
  return sdk::Is(instruction.op, sdk::kMatMul | sdk::kComposite);
}

// For each value, the part that is to be computed. Empty if nothing costly
// shrinks.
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
                            needs[instruction.outputs[0]].is_partial();
    const Part part = is_partial ? needs[instruction.outputs[0]] : kAll;
    if (KeepsElements(program, instruction)) {
      need(instruction.inputs[0], needs[instruction.outputs[0]] = part);
      continue;
    }
    const std::optional<Cut> cut =
        is_partial ? Cut::Of(program, instruction, part) : std::nullopt;
    for (ValueId id : instruction.outputs) needs[id] = cut ? part : kAll;
    pays |= cut && IsCostly(instruction);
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
    parts[result] =
        r.Emit(instruction.op, std::move(inputs), instruction.params,
               cut->Narrowed(r.type(result)), cut->Narrowed(instruction));
    return false;
  });
}

}  // namespace

void SkipUnreadRows(Program& program) {
  for (Instruction& instruction : program.instructions) {
    for (Program& region : instruction.regions) SkipUnreadRows(region);
  }
  if (std::ranges::none_of(program.instructions, IsCostly)) return;
  if (const std::vector<Part> needs = FindNeeds(program); !needs.empty())
    Narrow(program, needs);
}

}  // namespace tfn
