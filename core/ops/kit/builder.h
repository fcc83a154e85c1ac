// Builders: the functions that users call, such as tf.reduce_sum. A builder is
// a C++ function that applies ops. Its parameters are known at run time, so a
// frontend needs no code of its own for it.

#ifndef CORE_OPS_KIT_BUILDER_H_
#define CORE_OPS_KIT_BUILDER_H_

#include <cstdint>
#include <optional>
#include <source_location>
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

// Likewise for a list, in which each tensor has a dtype of its own.
struct AuxSpan : ValueSpan {
  // NOLINTNEXTLINE(google-explicit-constructor)
  AuxSpan(const Values& values) : ValueSpan(values) {}
};

// A parameter that stays the frontend's object until the builder has chosen a
// dtype for it, so that numbers lose no digits on the way.
struct Convertible {
  // Numbers are converted to `dtype`; a tensor must have it.
  Value As(DType dtype) const {
    return convert(object, dtype, DType::kInvalid);
  }
  // Numbers take `hint` if it can hold them; a tensor stays as it is.
  Value Preferably(DType hint = DType::kInvalid) const {
    return convert(object, DType::kInvalid, hint);
  }
  // Numbers are converted to `dtype`; a tensor stays as it is.
  Value TensorOr(DType dtype) const {
    return is_tensor ? Preferably() : As(dtype);
  }

  const void* object;  // Lives until the builder returns.
  Value (*convert)(const void* object, DType dtype, DType hint);
  DType own_dtype;  // That of a tensor or an array; kInvalid for bare values.
  bool is_tensor;   // Or a variable.
};

// A window's padding: "SAME", "VALID", or "EXPLICIT" with two counts for each
// axis.
struct WindowPadding {
  std::string_view mode;
  DimsView counts;
};

// One argument of a builder; monostate is "not given".
using BuilderArg =
    std::variant<std::monostate, Value, Values, bool, int64_t, double,
                 std::string, Dims, DType, PartialShape, Convertible>;

// What users see of a builder. tools/api writes its Python function, its C++
// function and its entry in the reference from this.
struct ApiDef {
  // Its paths in Python, as "tf.abs tf.math.abs". In C++ it has the last word
  // of the first, unless a name like "tf::random_uniform" comes before them.
  std::string_view names;
  // TensorFlow's parameters, as in a `def`. Apart from `name`, they are the
  // builder's, in order. Beyond Python's own syntax:
  //   axis=None or -1       The builder's default, which C++ shows, is -1.
  //   data=... or []        Only C++ has a default.
  //   sorted: ignored       Not passed to the builder.
  //   layout: only(None)    Not passed; other values are refused.
  //   alg: checked(f)       Not passed; `f` of _ops/adapters.py checks it.
  //   x: f                  Passed as `f` of _ops/adapters.py returns it.
  //   x: f(y)               Likewise as `f(x, y)`, if `y` is not None.
  std::string_view parameters;
  std::string_view doc;
  // "tf.abs([-1, 2]) -> [1, 2]": an expression, and its value or its error.
  std::string_view example;
  // Names for several results: "mean, variance" makes a tuple or a pair, and
  // "TopKV2 tf::TopK: values, indices" a record of that name in each language.
  // A "*" before the first takes all that the others leave.
  std::string_view results;
  // The builder's parameters, where `parameters` cannot be matched to them.
  // Python then calls the function of the builder's name in _ops/adapters.py.
  std::string_view cpp_parameters;
};

struct Builder {
  enum class Kind : uint8_t {
    kOperand,   // A Value; or a bool, int64_t, double, string or Dims.
    kAux,       // Likewise.
    kOperands,  // Values.
    kAuxes,     // Likewise.
    kConvertible,
    kBool,
    kInt,
    kFloat,  // A double or an int64_t.
    kString,
    kInts,     // Dims, or an int64_t for a list of one.
    kPadding,  // A string or Dims.
    kDType,
    kShape,  // A PartialShape.
  };
  struct Parameter {
    Kind kind;
    bool optional = false;  // A std::optional, which may be not given.
  };
  using Arguments = absl::Span<BuilderArg>;

  // Takes the op's inputs, and leaves its attributes at their defaults.
  // NOLINTBEGIN(google-explicit-constructor): for RegisterApi.
  Builder(const OpDef& op);
  // Takes a function or a lambda without captures. Its parameters have the
  // types that Param lists, and it returns a Value, Values or only a status.
  template <typename Function>
  Builder(Function function) {
    Bind(+function);
  }
  // NOLINTEND(google-explicit-constructor)

  // Checks the arguments, and turns bare values for tensors into constants.
  absl::Status Prepare(Arguments arguments) const;
  // Prepares them, and calls `one` or `many`.
  Value Call(Arguments arguments) const;
  absl::StatusOr<Values> CallMany(Arguments arguments) const;

  std::string_view name;
  std::vector<Parameter> parameters;
  // One of these is set. They take `target` and prepared arguments.
  Value (*one)(const void* target, Arguments arguments) = nullptr;
  absl::StatusOr<Values> (*many)(const void* target,
                                 Arguments arguments) = nullptr;
  const void* target = nullptr;
  bool has_result = true;  // If not, `one` gives null or an error.

  ApiDef api;             // Empty for one that only the frontends' code calls.
  std::string_view file;  // That defines it. Its folder is the op's family.

 private:
  template <typename Result, typename... Args>
  void Bind(Result (*function)(Args...));
};

const Builder* FindBuilder(std::string_view name);  // Null if there is none.
std::vector<const Builder*> AllBuilders();          // By name.

// A scalar of `dtype`, or an error if that cannot hold the number. A double is
// never an integer or a bool, as in TensorFlow.
absl::StatusOr<Tensor> ScalarFromInt(int64_t number, DType dtype);
absl::StatusOr<Tensor> ScalarFromDouble(double number, DType dtype);

// These are for static initialisers only.
void RegisterApi(const ApiDef& api, Builder builder,
                 std::source_location where = std::source_location::current());
// For a builder that is no public function, such as a variable's method.
void RegisterBuilder(std::string_view name, Builder builder);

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
struct Param<AuxSpan> : From<Builder::Kind::kAuxes, Values> {};
template <>
struct Param<Convertible> : From<Builder::Kind::kConvertible, Convertible> {};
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
template <>
struct Param<WindowPadding> {
  static constexpr Builder::Parameter kParameter = {Builder::Kind::kPadding};
  static WindowPadding Get(BuilderArg& arg) {
    if (const auto* mode = std::get_if<std::string>(&arg)) return {*mode};
    return {"EXPLICIT", *std::get_if<Dims>(&arg)};
  }
};
template <typename T>
struct Param<std::optional<T>> {
  static constexpr Builder::Parameter kParameter = {Param<T>::kParameter.kind,
                                                    true};
  static std::optional<T> Get(BuilderArg& arg) {
    if (arg.index() == 0) return std::nullopt;
    return T(Param<T>::Get(arg));
  }
};

// One instance serves all builders of a signature.
template <typename Returned, typename Result, typename... Args>
Returned Invoke(const void* target, Builder::Arguments arguments) {
  const auto function =
      reinterpret_cast<Result (*)(Args...)>(const_cast<void*>(target));
  return [&]<size_t... kI>(std::index_sequence<kI...>) {
    return function(Param<std::remove_cvref_t<Args>>::Get(arguments[kI])...);
  }(std::index_sequence_for<Args...>());
}

}  // namespace builder_internal

template <typename Result, typename... Args>
void Builder::Bind(Result (*function)(Args...)) {
  using builder_internal::Invoke;
  using builder_internal::Param;
  parameters = {Param<std::remove_cvref_t<Args>>::kParameter...};
  target = reinterpret_cast<const void*>(function);
  has_result = !std::is_same_v<Result, absl::Status>;
  if constexpr (std::is_same_v<Result, absl::StatusOr<Values>>) {
    many = Invoke<Result, Result, Args...>;
  } else {
    one = Invoke<Value, Result, Args...>;
  }
}

}  // namespace tfn

#endif  // CORE_OPS_KIT_BUILDER_H_
