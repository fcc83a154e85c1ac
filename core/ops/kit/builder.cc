#include "core/ops/kit/builder.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <map>
#include <string>

#include "core/ops/kit/numerics_check.h"
#include "core/tensor/elements.h"

namespace tfn {
namespace {

using Kind = Builder::Kind;

auto& Registry() {
  static auto* const builders = new std::map<std::string_view, Builder>;
  return *builders;
}

template <typename T>
bool Holds(const BuilderArg& argument) {
  return std::holds_alternative<T>(argument);
}

// The dtype of the first operand that is a tensor, or kInvalid.
DType TensorOperandDType(const Builder& builder,
                         absl::Span<const BuilderArg> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Kind kind = builder.parameters[i].kind;
    if (kind != Kind::kOperand && kind != Kind::kOperands) continue;
    const auto* const list = std::get_if<Values>(&arguments[i]);
    if (list != nullptr && !list->empty()) return list->front().dtype();
    if (const auto* value = std::get_if<Value>(&arguments[i]))
      return value->dtype();
  }
  return DType::kInvalid;
}

bool HasBareFloatOperand(const Builder& builder,
                         absl::Span<const BuilderArg> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (builder.parameters[i].kind == Kind::kOperand &&
        Holds<double>(arguments[i])) {
      return true;
    }
  }
  return false;
}

bool HoldsFloat64(const BuilderArg& argument) {
  const auto is_wide = [](const Value& x) {
    return RealDTypeOf(x.dtype()) == DType::kFloat64;
  };
  if (const auto* list = std::get_if<Values>(&argument))
    return std::ranges::any_of(*list, is_wide);
  if (const auto* object = std::get_if<Convertible>(&argument))
    return RealDTypeOf(object->own_dtype) == DType::kFloat64;
  return Holds<Value>(argument) && is_wide(std::get<Value>(argument));
}

// `dtype` is kInvalid where the value decides it.
Value ToTensor(const BuilderArg& argument, DType dtype) {
  if (const auto* number = std::get_if<int64_t>(&argument)) {
    if (dtype == DType::kInvalid) return IntConstant(*number);
    TFN_ASSIGN_OR_RETURN(Tensor scalar, ScalarFromInt(*number, dtype));
    return Constant(std::move(scalar));
  }
  if (const auto* number = std::get_if<double>(&argument)) {
    TFN_ASSIGN_OR_RETURN(
        Tensor scalar,
        ScalarFromDouble(*number,
                         dtype == DType::kInvalid ? DType::kFloat32 : dtype));
    return Constant(std::move(scalar));
  }
  if (const auto* flag = std::get_if<bool>(&argument))
    return Constant(Tensor::Scalar(*flag));
  if (const auto* text = std::get_if<std::string>(&argument)) {
    return Constant(Tensor::Scalar(*text));
  }
  if (const auto* numbers = std::get_if<Dims>(&argument)) {
    if (!IsIn(dtype, kArithmetic)) return IntsConstant(*numbers);
    for (int64_t number : *numbers)
      TFN_RETURN_IF_ERROR(ScalarFromInt(number, dtype).status());
    return Constant(TensorOfInts(dtype, {std::ssize(*numbers)}, *numbers));
  }
  return TypeError("expected a tensor");
}

// The tensor for the bare argument `i`.
Value ToTensor(const Builder& builder, absl::Span<const BuilderArg> arguments,
               size_t i) {
  const BuilderArg& argument = arguments[i];
  const auto* const real = std::get_if<double>(&argument);
  if (builder.parameters[i].kind == Kind::kAux) {
    if (real == nullptr) return ToTensor(argument, DType::kInvalid);
    // On its way to a float64 op, a number keeps all its digits.
    const bool is_wide = std::ranges::any_of(arguments, HoldsFloat64);
    return Constant(is_wide ? DType::kFloat64 : DType::kFloat32, *real);
  }
  DType dtype = TensorOperandDType(builder, arguments);
  if (IsInexact(dtype)) {
    // Beside a tensor, a number rounds as a result of the op would: -1e9 masks
    // float16 scores as minus infinity.
    if (real != nullptr) return Constant(dtype, *real);
    if (const auto* const whole = std::get_if<int64_t>(&argument))
      return Constant(TensorOfInts(dtype, {}, {*whole}));
  }
  if (dtype == DType::kInvalid && HasBareFloatOperand(builder, arguments))
    dtype = DType::kFloat32;
  return ToTensor(argument, dtype);
}

// Returns what the argument should have been, or null if it fits.
const char* Fit(Kind kind, BuilderArg& argument) {
  const auto* const number = std::get_if<int64_t>(&argument);
  switch (kind) {
    case Kind::kOperand:
    case Kind::kAux:
      return Holds<Value>(argument) ? nullptr : "a tensor";
    case Kind::kOperands:
    case Kind::kAuxes:
      return Holds<Values>(argument) ? nullptr : "a list of tensors";
    case Kind::kConvertible:
      return Holds<Convertible>(argument) ? nullptr : "a tensor";
    case Kind::kPadding:
      return Holds<std::string>(argument) || Holds<Dims>(argument)
                 ? nullptr
                 : "a string or a list of integers";
    case Kind::kBool:
      return Holds<bool>(argument) ? nullptr : "a bool";
    case Kind::kInt:
      return number != nullptr ? nullptr : "an integer";
    case Kind::kFloat:
      if (number != nullptr) argument = static_cast<double>(*number);
      return Holds<double>(argument) ? nullptr : "a number";
    case Kind::kString:
      return Holds<std::string>(argument) ? nullptr : "a string";
    case Kind::kInts:
      if (number != nullptr) argument = Dims{*number};
      return Holds<Dims>(argument) ? nullptr : "a list of integers";
    case Kind::kDType:
      return Holds<DType>(argument) ? nullptr : "a dtype";
    case Kind::kShape:
      return Holds<PartialShape>(argument) ? nullptr : "a shape";
  }
  return nullptr;
}

}  // namespace

Builder::Builder(const OpDef& op) : target(&op) {
  for (const Port& port : op.inputs) {
    parameters.push_back(
        {port.type == op.inputs.back().type ? Kind::kOperand : Kind::kAux});
  }
  one = [](const void* target, Arguments arguments) {
    std::array<Value, 3> inputs;
    for (size_t i = 0; i < arguments.size(); ++i) {
      inputs.at(i) = std::get<Value>(std::move(arguments[i]));
    }
    return Apply(*static_cast<const OpDef*>(target),
                 ValueSpan(inputs.data(), arguments.size()));
  };
}

absl::Status Builder::Prepare(Arguments arguments) const {
  if (arguments.size() != parameters.size()) {
    return TypeError(name, " takes ", parameters.size(), " arguments, but got ",
                     arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto [kind, optional] = parameters[i];
    BuilderArg& argument = arguments[i];
    if (optional && argument.index() == 0) continue;
    if ((kind == Kind::kOperand || kind == Kind::kAux) &&
        !Holds<Value>(argument)) {
      argument = ToTensor(*this, arguments, i);
      TFN_RETURN_IF_ERROR(Prefixed(name, std::get<Value>(argument).status()));
    }
    if (const char* const expected = Fit(kind, argument)) {
      return TypeError(name, ": argument ", i + 1, " must be ", expected);
    }
    if (const auto* value = std::get_if<Value>(&argument)) {
      TFN_RETURN_IF_ERROR(value->status());
    }
  }
  return absl::OkStatus();
}

Value Builder::Call(Arguments arguments) const {
  TFN_RETURN_IF_ERROR(Prepare(arguments));
  Value result = one(target, arguments);
  if (IsCheckingNumerics()) [[unlikely]]
    TFN_RETURN_IF_ERROR(CheckResultsOf(name, {result}));
  return result;
}

absl::StatusOr<Values> Builder::CallMany(Arguments arguments) const {
  TFN_RETURN_IF_ERROR(Prepare(arguments));
  TFN_ASSIGN_OR_RETURN(Values results, many(target, arguments));
  TFN_RETURN_IF_ERROR(StatusOf(results));
  if (IsCheckingNumerics()) [[unlikely]]
    TFN_RETURN_IF_ERROR(CheckResultsOf(name, results));
  return results;
}

const Builder* FindBuilder(std::string_view name) {
  const auto found = Registry().find(name);
  return found == Registry().end() ? nullptr : &found->second;
}

std::vector<const Builder*> AllBuilders() {
  std::vector<const Builder*> builders;
  for (const auto& [name, builder] : Registry()) builders.push_back(&builder);
  return builders;
}

absl::StatusOr<Tensor> ScalarFromInt(int64_t number, DType dtype) {
  if (IsIn(dtype, kArithmetic)) {
    Tensor scalar = TensorOfInts(dtype, {}, {number});
    if (IsInexact(dtype) ? std::isfinite(DoubleAt(scalar, 0))
                         : IntAt(scalar, 0) == number &&
                               (number >= 0 || IsIn(dtype, kSigned))) {
      return scalar;
    }
  }
  return TypeError("cannot convert ", number, " to ", dtype);
}

absl::StatusOr<Tensor> ScalarFromDouble(double number, DType dtype) {
  if (IsInexact(dtype)) {
    Tensor scalar = ScalarOf(dtype, number);
    if (std::isfinite(DoubleAt(scalar, 0)) || !std::isfinite(number))
      return scalar;
    return TypeError("cannot convert ", number, " to ", dtype,
                     ": it is out of range. Use a wider dtype, or infinity.");
  }
  return TypeError("cannot convert the float ", number, " to ", dtype,
                   ". Cast the tensor, or use a number of its kind.");
}

void RegisterApi(const ApiDef& api, Builder builder,
                 std::source_location where) {
  builder.api = api;
  builder.file = where.file_name();
  const std::string_view first = api.names.substr(0, api.names.find(' '));
  RegisterBuilder(first.substr(first.find_last_of(".:") + 1),
                  std::move(builder));
}

void RegisterBuilder(std::string_view name, Builder builder) {
  assert(!Registry().contains(name));
  builder.name = name;
  Registry().emplace(name, std::move(builder));
}

}  // namespace tfn
