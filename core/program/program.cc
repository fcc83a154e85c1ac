#include "core/program/program.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/str_join.h"
#include "core/tensor/elements.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"

namespace tfn {
namespace {

// In the order of the ABI's enumeration.
// clang-format off
constexpr auto kNames = std::to_array<std::string_view>({
    "none", "exp", "expm1", "log", "log1p", "sqrt", "rsqrt", "sin", "cos", "tan",
    "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
    "sigmoid", "erf", "erfc", "floor", "ceil", "round",
    "neg", "abs", "sign", "not", "cast",
    "add", "sub", "mul", "div", "rem", "floor_div", "floor_mod", "pow", "atan2",
    "max", "min", "and", "or", "xor", "shl", "shr", "eq", "ne", "lt", "le",
    "select", "reduce", "arg_reduce", "scan", "arg_sort",
    "reshape", "strided", "concat", "pad", "iota", "gather", "scatter",
    "random_bits", "matmul", "conv", "conv_input_grad", "conv_filter_grad",
    "max_pool", "max_pool_grad", "avg_pool", "avg_pool_grad", "if", "while",
    "list_new", "list_length", "list_resize", "list_get", "list_set",
});
// clang-format on
static_assert(kNames.size() == kPrimitiveLimit);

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
                    PrimitiveName(each.op), "(", Mention(program, each.inputs),
                    ")", each.params.empty() ? "" : " " + ListText(each.params),
                    "\n");
    for (const Program& region : each.regions) {
      Print(region, indent + "    ", out);
    }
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

std::string_view PrimitiveName(tfn_op op) {
  return op > 0 && op < kPrimitiveLimit ? kNames[op] : kNames[0];
}

bool CanFail(const Program& program, const Instruction& instruction) {
  const ValueIds& inputs = instruction.inputs;
  switch (instruction.op) {
    case TFN_OP_DIV:
    case TFN_OP_REM:
    case TFN_OP_FLOOR_DIV:
    case TFN_OP_FLOOR_MOD:
      return IsInteger(program.type(inputs[1]).dtype) &&
             !AllConstant(program, inputs[1], [](int64_t y) { return y != 0; });
    case TFN_OP_POW:
      return IsIn(program.type(inputs[1]).dtype, kSigned) &&
             !AllConstant(program, inputs[1], [](int64_t y) { return y >= 0; });
    case TFN_OP_GATHER:
    case TFN_OP_SCATTER:
    case TFN_OP_LIST_NEW:
    case TFN_OP_LIST_RESIZE:
    case TFN_OP_LIST_GET:
    case TFN_OP_LIST_SET:
    case TFN_OP_WHILE:  // It can be cancelled.
      return true;
    default:
      return std::ranges::any_of(
          instruction.regions, [](const Program& region) {
            return std::ranges::any_of(region.instructions,
                                       [&](const Instruction& inner) {
                                         return CanFail(region, inner);
                                       });
          });
  }
}

absl::Status At(const Instruction& instruction, const absl::Status& status) {
  if (status.ok()) return status;
  return Prefixed(instruction.origin != nullptr
                      ? instruction.origin->ToString()
                      : std::string(PrimitiveName(instruction.op)),
                  status);
}

}  // namespace tfn
