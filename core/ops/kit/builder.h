// The functions that users call, by name, so that both frontends share them and
// neither needs code of its own for each.

#ifndef CORE_OPS_KIT_BUILDER_H_
#define CORE_OPS_KIT_BUILDER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/trace/value.h"

namespace tfn {

// A builder's parameter whose dtype is its own, such as an axis, a shape, a
// condition or a variable's handle. Its plain Value parameters are operands: a
// bare number given for one takes the dtype of the others.
struct Aux : Value {
  Aux() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Aux(Value value) : Value(std::move(value)) {}
  Aux(int value) : Value(IntConstant(value)) {}
  Aux(int64_t value) : Value(IntConstant(value)) {}
  Aux(const Dims& values) : Value(IntsConstant(values)) {}
  // NOLINTEND(google-explicit-constructor)
};

// One argument of a builder; monostate is "not given".
using BuilderArg = std::variant<std::monostate, Value, Values, bool, int64_t,
                                double, std::string, Dims, DType, PartialShape>;

struct Builder {
  enum class Kind : uint8_t {
    kOperand,   // A Value; or a bool, int64_t, double, string or Dims.
    kAux,       // Likewise.
    kOperands,  // Values.
    kBool,
    kInt,
    kFloat,  // A double or an int64_t.
    kString,
    kInts,  // Dims, or an int64_t for a list of one.
    kDType,
    kShape,  // A PartialShape.
  };
  struct Parameter {
    Kind kind;
    bool optional = false;  // A std::optional, which may be not given.
  };

  std::string_view name;
  std::vector<Parameter> parameters;
  // One of these is set. They take arguments that Prepare has passed.
  std::function<Value(absl::Span<BuilderArg>)> one;
  std::function<absl::StatusOr<Values>(absl::Span<BuilderArg>)> many;

  // Checks the arguments, and turns bare values for tensors into constants.
  absl::Status Prepare(absl::Span<BuilderArg> arguments) const;
  // Both steps, for a builder that has `one` or `many`. A builder with no
  // result gives null.
  Value Call(absl::Span<BuilderArg> arguments) const;
  absl::StatusOr<Values> CallMany(absl::Span<BuilderArg> arguments) const;
};

const Builder* FindBuilder(std::string_view name);  // Null if there is none.
std::vector<const Builder*> AllBuilders();          // By name.

// A scalar of `dtype`, or an error if that cannot hold the number. A double is
// never an integer or a bool, as in TensorFlow.
absl::StatusOr<Tensor> ScalarFromInt(int64_t number, DType dtype);
absl::StatusOr<Tensor> ScalarFromDouble(double number, DType dtype);

// The rest is for static initialisers only.

void RegisterBuilder(Builder builder);
// Registers a builder that takes the op's inputs, and leaves its attributes.
void RegisterBuilder(std::string_view name, const OpDef& op);

namespace builder_internal {

// The kind of a C++ parameter, and the alternative that it is read from.
template <Builder::Kind kKind, typename Stored>
struct From {
  static constexpr Builder::Parameter kParameter = {kKind};
  static Stored&& Get(BuilderArg& arg) {
    return std::move(*std::get_if<Stored>(&arg));
  }
};

template <typename T>
struct Param;
template <>
struct Param<Value> : From<Builder::Kind::kOperand, Value> {};
template <>
struct Param<Aux> : From<Builder::Kind::kAux, Value> {};
template <>
struct Param<ValueSpan> : From<Builder::Kind::kOperands, Values> {};
template <>
struct Param<bool> : From<Builder::Kind::kBool, bool> {};
template <>
struct Param<int64_t> : From<Builder::Kind::kInt, int64_t> {};
template <>
struct Param<double> : From<Builder::Kind::kFloat, double> {};
template <>
struct Param<std::string_view> : From<Builder::Kind::kString, std::string> {};
template <>
struct Param<DimsView> : From<Builder::Kind::kInts, Dims> {};
template <>
struct Param<DType> : From<Builder::Kind::kDType, DType> {};
template <>
struct Param<PartialShape> : From<Builder::Kind::kShape, PartialShape> {};
template <typename T>
struct Param<std::optional<T>> {
  static constexpr Builder::Parameter kParameter = {Param<T>::kParameter.kind,
                                                    true};
  static std::optional<T> Get(BuilderArg& arg) {
    if (arg.index() == 0) return std::nullopt;
    return T(Param<T>::Get(arg));
  }
};

}  // namespace builder_internal

// Registers a C++ function, whose parameters have the types that Param lists.
template <typename Result, typename... Args>
void RegisterBuilder(std::string_view name, Result (*function)(Args...)) {
  using builder_internal::Param;
  Builder builder{name, {Param<std::remove_cvref_t<Args>>::kParameter...}};
  const auto call = [function](absl::Span<BuilderArg> arguments) {
    return [&]<size_t... kI>(std::index_sequence<kI...>) {
      return function(Param<std::remove_cvref_t<Args>>::Get(arguments[kI])...);
    }(std::index_sequence_for<Args...>());
  };
  if constexpr (std::is_same_v<Result, Value>) {
    builder.one = call;
  } else {
    builder.many = call;
  }
  RegisterBuilder(std::move(builder));
}

}  // namespace tfn

#endif  // CORE_OPS_KIT_BUILDER_H_
