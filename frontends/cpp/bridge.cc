#include "frontends/cpp/bridge.h"

#include <cstdint>
#include <cstring>
#include <exception>
#include <string>
#include <variant>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "core/tensor/elements.h"
#include "tracefn/error.h"

namespace tracefn::internal {
namespace {

constexpr std::string_view kExceptionPayload = "tracefn/cpp-exception";

// An exception travels in its status, which may cross threads. The payload is
// the exception_ptr's address, and keeps that alive.
struct Carried {
  const std::exception_ptr exception = std::current_exception();
  const std::exception_ptr* const address = &exception;
};

absl::StatusOr<tfn::Tensor> TensorOf(const tfn::BuilderArg& bare,
                                     tfn::DType dtype) {
  if (const auto* const number = std::get_if<int64_t>(&bare)) {
    return tfn::ScalarFromInt(*number, dtype);
  }
  if (const auto* const number = std::get_if<double>(&bare)) {
    return tfn::ScalarFromDouble(*number, dtype);
  }
  if (const auto* const flag = std::get_if<bool>(&bare)) {
    return tfn::Tensor::Scalar(*flag);
  }
  if (const auto* const text = std::get_if<std::string>(&bare)) {
    return tfn::Tensor::Scalar(*text);
  }
  if (const auto* const list = std::get_if<tfn::Dims>(&bare)) {
    for (int64_t number : *list) {
      TFN_RETURN_IF_ERROR(tfn::ScalarFromInt(number, dtype).status());
    }
    if (!tfn::IsPlain(dtype)) dtype = tfn::DType::kInt32;
    return tfn::TensorOfInts(dtype, {std::ssize(*list)}, *list);
  }
  return tfn::TypeError("expected a tensor, but got `none`");
}

// With `as_operands`, bare values take the dtype of a tensor in the list, or
// else of a bare float.
tfn::Values ToValues(const Operands& list, bool as_operands) {
  std::optional<tfn::DType> dtype;
  for (const Operand& x : Bridge::ListOf(list)) {
    const tfn::DType own = Bridge::DTypeOf(x);
    const bool is_wider = tfn::IsComplex(own) || (tfn::IsFloat(own) && !dtype);
    if (as_operands && (Bridge::IsTensor(x) || is_wider)) dtype = own;
    if (Bridge::IsTensor(x)) break;
  }
  tfn::Values values;
  for (const Operand& x : Bridge::ListOf(list)) {
    values.push_back(
        Bridge::ToValue(x, Bridge::IsTensor(x) ? std::nullopt : dtype));
  }
  return values;
}

tfn::Convertible ToConvertible(const Operand& operand) {
  const auto convert = [](const void* object, tfn::DType dtype,
                          tfn::DType hint) {
    return Guarded<tfn::Value>([&] {
      const Operand& x = *static_cast<const Operand*>(object);
      if (dtype != tfn::DType::kInvalid) return Bridge::ToValue(x, dtype);
      if (hint != tfn::DType::kInvalid && !Bridge::IsTensor(x)) {
        absl::StatusOr<tfn::Tensor> hinted = TensorOf(Bridge::ToArg(x), hint);
        if (hinted.ok()) return tfn::Constant(*std::move(hinted));
      }
      return Bridge::ToValue(x);
    });
  };
  const bool is_tensor = Bridge::IsTensor(operand);
  return {&operand, convert,
          is_tensor ? Bridge::DTypeOf(operand) : tfn::DType::kInvalid,
          is_tensor};
}

tfn::BuilderArg ToBuilderArg(const Arg& arg, tfn::Builder::Kind kind) {
  using enum tfn::Builder::Kind;
  if (arg.operands != nullptr) return ToValues(*arg.operands, kind != kAuxes);
  if (arg.operand == nullptr) return arg.value;
  if (kind == kConvertible && !Bridge::IsNone(*arg.operand))
    return ToConvertible(*arg.operand);
  return Bridge::ToArg(*arg.operand);
}

// A builder takes no bare complex number, so one gets its dtype here: complex64
// beside such a tensor, and otherwise complex128.
tfn::DType ComplexDTypeAmong(std::initializer_list<Arg> args) {
  const auto is_narrow = [](const Arg& arg) {
    return arg.operand != nullptr &&
           Bridge::DTypeOf(*arg.operand) == tfn::DType::kComplex64;
  };
  return std::ranges::any_of(args, is_narrow) ? tfn::DType::kComplex64
                                              : tfn::DType::kComplex128;
}

// Calls `call(builder, arguments)` at the user's line.
template <typename F>
auto WithBuilder(std::string_view name, std::initializer_list<Arg> args,
                 F call) {
  const tfn::Builder& builder = *tfn::FindBuilder(name);
  absl::InlinedVector<tfn::BuilderArg, 8> values;
  Here here;
  for (const Arg& arg : args) {
    const tfn::Builder::Kind kind = builder.parameters.at(values.size()).kind;
    if (kind == tfn::Builder::Kind::kOperand && arg.operand != nullptr &&
        Bridge::ComplexOf(*arg.operand) != nullptr) {
      values.emplace_back(
          Bridge::ToValue(*arg.operand, ComplexDTypeAmong(args)));
    } else {
      values.push_back(ToBuilderArg(arg, kind));
    }
    if (here.line() != 0) continue;
    if (arg.operand != nullptr) here = Bridge::HereOf(*arg.operand);
    if (arg.operands != nullptr) here = Bridge::HereOf(*arg.operands);
  }
  const tfn::OriginScope origin(ToCore(here));
  return call(builder, absl::MakeSpan(values));
}

}  // namespace

void Throw(const absl::Status& status) {
  if (const auto payload = status.GetPayload(kExceptionPayload)) {
    const std::exception_ptr* address = nullptr;
    std::memcpy(&address, std::string(*payload).data(), sizeof(void*));
    std::rethrow_exception(*address);
  }
  std::string message(status.message());
  const tfn::SourceLine source = tfn::OriginScope::CurrentSource();
  if (source.file != nullptr && !absl::StartsWith(message, source.ToString())) {
    message = absl::StrCat(source.ToString(), ": ", message);
  }
  throw Error(static_cast<ErrorCode>(status.code()), message);
}

absl::Status StatusOfException() {
  const auto carried = std::make_shared<Carried>();
  // The core may report a failure later, by its code and message alone.
  absl::Status status;
  try {
    throw;
  } catch (const Error& error) {
    status = {static_cast<absl::StatusCode>(error.code()), error.what()};
  } catch (const std::exception& error) {
    status = absl::UnknownError(error.what());
  } catch (...) {
    status = absl::UnknownError("an exception was thrown");
  }
  const std::string_view bytes(reinterpret_cast<const char*>(&carried->address),
                               sizeof(void*));
  status.SetPayload(kExceptionPayload,
                    absl::MakeCordFromExternal(bytes, [carried] {}));
  return status;
}

tfn::PartialShape ToCore(const Shape& shape) {
  if (shape.rank() == unknown) return {};
  tfn::Dims smallest(shape.sizes().begin(), shape.sizes().end());
  std::ranges::replace(smallest, unknown, 1);
  Check(tfn::CheckShape(smallest));
  return tfn::DimsView(shape.sizes());
}

tfn::TensorSpec ToCore(const TensorSpec& spec) {
  return {ToCore(spec.dtype), ToCore(spec.shape)};
}

std::vector<tfn::TensorSpec> ToCore(const std::vector<TensorSpec>& specs) {
  std::vector<tfn::TensorSpec> all;
  all.reserve(specs.size());
  for (const TensorSpec& spec : specs) all.push_back(ToCore(spec));
  return all;
}

tfn::SourceLine ToCore(Here here) {
  if (here.line() == 0) return {};
  return {here.file_name(), static_cast<int>(here.line())};
}

tfn::Values ToCore(std::vector<Tensor> tensors) {
  tfn::Values values;
  values.reserve(tensors.size());
  for (Tensor& tensor : tensors) {
    if (tensor.is_null()) Throw(tfn::TypeError("a tensor is null"));
    values.push_back(std::exchange(Bridge::ValueOf(tensor), {}));
  }
  return values;
}

Shape FromCore(const tfn::PartialShape& shape) {
  if (!shape.has_rank()) return Shape::of_unknown_rank();
  return std::vector<int64_t>(shape.dims().begin(), shape.dims().end());
}

std::vector<Tensor> FromCore(tfn::ValueSpan values) {
  std::vector<Tensor> tensors;
  tensors.reserve(values.size());
  for (const tfn::Value& value : values) tensors.push_back(Bridge::Wrap(value));
  return tensors;
}

Tensor Bridge::Wrap(tfn::Value value) {
  Check(value.status());
  Tensor tensor;
  ValueOf(tensor) = std::move(value);
  return tensor;
}

tfn::BuilderArg Bridge::ToArg(const Operand& operand) {
  return std::visit(
      [&]<typename T>(const T& value) -> tfn::BuilderArg {
        if constexpr (std::is_same_v<T, Tensor>) {
          if (!value.is_null()) return ValueOf(value);
          const tfn::OriginScope origin(ToCore(operand.here_));
          Throw(tfn::TypeError("a tensor is null"));
        } else if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
          return tfn::Dims(value.begin(), value.end());
        } else if constexpr (std::is_same_v<T, tfn::Complex128>) {
          return tfn::Constant(tfn::Tensor::Scalar(value));
        } else {
          return value;
        }
      },
      operand.value_);
}

tfn::DType Bridge::DTypeOf(const Operand& operand) {
  const auto index_type = [](tfn::DimsView numbers) {
    const auto fits = [](int64_t n) { return std::in_range<int32_t>(n); };
    return std::ranges::all_of(numbers, fits) ? tfn::DType::kInt32
                                              : tfn::DType::kInt64;
  };
  return std::visit(
      [&]<typename T>(const T& value) {
        if constexpr (std::is_same_v<T, Tensor>) {
          return ValueOf(value).dtype();
        } else if constexpr (std::is_same_v<T, int64_t>) {
          return index_type({value});
        } else if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
          return index_type(value);
        } else if constexpr (std::is_same_v<T, double>) {
          return tfn::DType::kFloat32;
        } else {
          return tfn::kDTypeOf<T>;
        }
      },
      operand.value_);
}

tfn::Value Bridge::ToValue(const Operand& operand,
                           std::optional<tfn::DType> dtype) {
  const tfn::OriginScope origin(ToCore(operand.here_));
  if (const tfn::Complex128* const number = ComplexOf(operand);
      number != nullptr && dtype == tfn::DType::kComplex64) {
    return tfn::Constant(tfn::Tensor::Scalar(tfn::Complex64(*number)));
  }
  const tfn::BuilderArg arg = ToArg(operand);
  const auto* const given = std::get_if<tfn::Value>(&arg);
  tfn::Value value = given != nullptr
                         ? *given
                         : tfn::Constant(Take(TensorOf(
                               arg, dtype.value_or(DTypeOf(operand)))));
  Check(value.status());
  if (dtype && value.dtype() != *dtype) {
    Throw(tfn::TypeError("expected ", *dtype, ", but got ", value.dtype()));
  }
  return value;
}

Operand Bridge::Widest(const Operand& operand) {
  const auto* const number = std::get_if<double>(&operand.value_);
  return number == nullptr ? operand
                           : Operand(constant(*number), operand.here_);
}

Arg::~Arg() = default;

Tensor Call(std::string_view builder, std::initializer_list<Arg> args) {
  return WithBuilder(builder, args, [](const tfn::Builder& b, auto values) {
    return Bridge::Wrap(b.Call(values));
  });
}

std::vector<Tensor> CallMany(std::string_view builder,
                             std::initializer_list<Arg> args) {
  return WithBuilder(builder, args, [](const tfn::Builder& b, auto values) {
    return FromCore(Take(b.CallMany(values)));
  });
}

}  // namespace tracefn::internal
