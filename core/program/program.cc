#include "core/program/program.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_join.h"
#include "core/tensor/elements.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"

namespace tfn {
namespace {

std::string Mention(const Program& program, absl::Span<const ValueId> ids) {
  return absl::StrJoin(ids, ", ", [&](std::string* out, ValueId id) {
    const Program::Value& value = program.values[id];
    if (!value.constant) return absl::StrAppend(out, "%", id);
    absl::StrAppend(out, value.type.shape.empty()
                             ? FormatElements(value.constant)
                             : "constant " + value.type.ToString());
  });
}

std::string Declare(const Program& program, absl::Span<const ValueId> ids) {
  return absl::StrJoin(ids, ", ", [&](std::string* out, ValueId id) {
    absl::StrAppend(out, "%", id, ": ", program.type(id).ToString());
  });
}

void Print(const Program& program, const std::string& indent,
           std::string& out) {
  absl::StrAppend(&out, indent, "(", Declare(program, program.inputs), ") {\n");
  for (const Instruction& each : program.instructions) {
    absl::StrAppend(&out, indent, "  ", Declare(program, each.outputs), " = ",
                    each.name(), "(", Mention(program, each.inputs), ")",
                    each.params.empty() ? "" : " " + ListText(each.params),
                    "\n");
    for (const Program& region : each.regions) {
      Print(region, indent + "    ", out);
    }
    if (each.definition() != nullptr)
      Print(*each.definition(), indent + "    ", out);
  }
  absl::StrAppend(&out, indent, "  return ", Mention(program, program.outputs),
                  "\n", indent, "}\n");
}

// Whether `id` is a constant whose elements all pass `test`.
template <typename Test>
bool AllConstant(const Program& program, ValueId id, Test test) {
  const Tensor& constant = program.values[id].constant;
  return constant && std::ranges::all_of(IntsOf(constant), test);
}

}  // namespace

std::string Type::ToString() const {
  if (kind == Kind::kUnshapedList) return absl::StrCat("list<", dtype, ">");
  std::string text = absl::StrCat(dtype, ShapeText(shape));
  return is_list() ? absl::StrCat("list<", text, ">") : text;
}

Type TypeOf(const Tensor& tensor) {
  if (tensor.dtype() != DType::kVariant)
    return {tensor.dtype(), tensor.shape()};
  const auto& list = tensor.object<TensorList>();
  return {list.dtype(), list.element_shape(),
          list.layout() == TensorList::Layout::kDense
              ? Type::Kind::kList
              : Type::Kind::kUnshapedList};
}

absl::StatusOr<Tensor> AllocateValue(const Type& type, Memory* memory) {
  if (!type.is_list()) return Tensor::Allocate(type.dtype, type.shape, memory);
  if (type.kind == Type::Kind::kList) {
    return TensorList::Dense(type.dtype, type.shape, memory);
  }
  return TensorList::In(TensorList::Unshaped(type.dtype), memory);
}

ValueId Program::AddValue(Type type) {
  values.push_back({std::move(type)});
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Program::AddConstant(Tensor constant) {
  const ValueId id = AddValue(TypeOf(constant));
  values[id].constant = std::move(constant);
  return id;
}

std::string Program::ToString() const {
  std::string out;
  Print(*this, "", out);
  return out;
}

std::string_view Instruction::name() const {
  return composite != nullptr ? composite->name : sdk::OpName(op);
}

const Program* Instruction::definition() const {
  return composite != nullptr && composite->definition ? &*composite->definition
                                                       : nullptr;
}

double TermCount(const Program& program, const Instruction& instruction) {
  if (instruction.inputs.empty() || instruction.outputs.empty()) return 0;
  return sdk::TermCount(instruction.op, instruction.params,
                        program.type(instruction.inputs.front()).shape,
                        program.type(instruction.inputs.back()).shape,
                        program.type(instruction.outputs[0]).shape);
}

bool CanFail(const Program& program, const Instruction& instruction) {
  const ValueIds& inputs = instruction.inputs;
  switch (sdk::PrimitiveOf(instruction.op).failure) {
    case sdk::Failure::kZeroDivisor:
      return IsInteger(program.type(inputs[1]).dtype) &&
             !AllConstant(program, inputs[1], [](int64_t y) { return y != 0; });
    case sdk::Failure::kNegativeExponent:
      return IsIn(program.type(inputs[1]).dtype, kSigned) &&
             !AllConstant(program, inputs[1], [](int64_t y) { return y >= 0; });
    case sdk::Failure::kBadIndex:
      return true;
    case sdk::Failure::kNone:
      break;
  }
  const auto holds_failure = [](const Program& region) {
    return std::ranges::any_of(
        region.instructions,
        [&](const Instruction& inner) { return CanFail(region, inner); });
  };
  if (instruction.op == TFN_OP_COMPOSITE) {
    return instruction.definition() == nullptr ||
           holds_failure(*instruction.definition());
  }
  return instruction.op == TFN_OP_WHILE ||
         std::ranges::any_of(instruction.regions, holds_failure);
}

absl::Status At(const Instruction& instruction, const absl::Status& status) {
  if (status.ok()) return status;
  return Prefixed(instruction.origin != nullptr
                      ? instruction.origin->ToString()
                      : std::string(instruction.name()),
                  status);
}

}  // namespace tfn
