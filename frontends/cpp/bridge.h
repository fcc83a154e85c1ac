// Between the public types, which throw, and the core's, which return errors.

#ifndef FRONTENDS_CPP_BRIDGE_H_
#define FRONTENDS_CPP_BRIDGE_H_

#include <functional>
#include <initializer_list>
#include <memory>
#include <new>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ops/array/array.h"
#include "core/ops/kit/builder.h"
#include "core/threads/stack.h"
#include "core/trace/trace.h"
#include "tracefn/tensor.h"

namespace tfn {
class ConcreteFunction;
class Function;
class TensorArray;
}  // namespace tfn

namespace tracefn {
class GraphFunction;
class TensorArray;
}  // namespace tracefn

namespace tracefn::internal {

// Throws the user's own exception if Guarded made `status`, else an Error.
[[noreturn]] void Throw(const absl::Status& status);

inline void Check(const absl::Status& status) {
  if (!status.ok()) [[unlikely]]
    Throw(status);
}

template <typename T>
T Take(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// Keeps the exception that is being handled, for Throw on any thread.
absl::Status StatusOfException();

// Runs the user's code for the core, which no exception may cross.
template <typename Result, typename F>
Result Guarded(const F& f) {
  try {
    TFN_RETURN_IF_ERROR(tfn::CheckStack());
    return f();
  } catch (...) {
    return StatusOfException();
  }
}

inline tfn::DType ToCore(DType dtype) { return static_cast<tfn::DType>(dtype); }
tfn::PartialShape ToCore(const Shape& shape);
tfn::TensorSpec ToCore(const TensorSpec& spec);
std::vector<tfn::TensorSpec> ToCore(const std::vector<TensorSpec>& specs);
tfn::SourceLine ToCore(Here here);
tfn::Values ToCore(std::vector<Tensor> tensors);

inline DType FromCore(tfn::DType dtype) { return static_cast<DType>(dtype); }
Shape FromCore(const tfn::PartialShape& shape);
std::vector<Tensor> FromCore(tfn::ValueSpan values);

// The friend of all public classes.
struct Bridge {
  static_assert(sizeof(Tensor) == sizeof(tfn::Value) &&
                alignof(Tensor) == alignof(tfn::Value));

  static const tfn::Value& ValueOf(const Tensor& tensor) {
    return *std::launder(reinterpret_cast<const tfn::Value*>(tensor.storage_));
  }
  static tfn::Value& ValueOf(Tensor& tensor) {
    return *std::launder(reinterpret_cast<tfn::Value*>(tensor.storage_));
  }
  static Tensor Wrap(tfn::Value value);  // Throws if it is an error.

  static Here HereOf(const Operand& operand) { return operand.here_; }
  static Here HereOf(const Operands& operands) { return operands.here_; }
  static bool IsNone(const Operand& x) { return x.value_.index() == 0; }
  static bool IsTensor(const Operand& x) {
    return std::holds_alternative<Tensor>(x.value_);
  }
  // Null unless it is a bare complex number.
  static const tfn::Complex128* ComplexOf(const Operand& x) {
    return std::get_if<tfn::Complex128>(&x.value_);
  }
  static const std::vector<Operand>& ListOf(const Operands& operands) {
    return operands.list_;
  }
  static tfn::BuilderArg ToArg(const Operand& operand);
  // That of a tensor, or the one that a bare value has by itself.
  static tfn::DType DTypeOf(const Operand& operand);
  // A bare value takes `dtype`; a tensor must have it.
  static tfn::Value ToValue(const Operand& operand,
                            std::optional<tfn::DType> dtype = {});
  // With a bare float as a float64, so that none of its digits are lost.
  static Operand Widest(const Operand& operand);
  static std::vector<tfn::Subscript> ToSubscripts(
      std::initializer_list<Index> indices);

  static const tfn::Tensor& HandleOf(const Variable& variable);
  static Variable VariableOf(tfn::Tensor handle);
  // Has `function` forget the traces of `key` once the variable is gone.
  static void ForgetWith(const Variable& variable,
                         std::weak_ptr<tfn::Function> function,
                         std::string_view key);

  static tfn::TensorArray& CoreOf(const TensorArray& array);
  static TensorArray Wrap(tfn::TensorArray array);

  static const tfn::ConcreteFunction& CoreOf(const GraphFunction& function);
};

// One argument of a Builder. It points to what it was made from.
struct Arg {
  // NOLINTBEGIN(google-explicit-constructor)
  Arg(const Operand& x) : operand(&x) {}
  Arg(const Operands& list) : operands(&list) {}
  Arg(bool flag) : value(flag) {}
  Arg(int64_t number) : value(number) {}
  Arg(double number) : value(number) {}
  Arg(std::string_view text) : value(std::string(text)) {}
  Arg(const std::string& text) : value(text) {}
  Arg(DType dtype) : value(ToCore(dtype)) {}
  Arg(const Shape& shape) : value(ToCore(shape)) {}
  template <typename T>
  Arg(const std::optional<T>& maybe) {
    if (maybe) value = Arg(*maybe).value;
  }
  // NOLINTEND(google-explicit-constructor)
  ~Arg();

  const Operand* operand = nullptr;
  const Operands* operands = nullptr;
  tfn::BuilderArg value;  // For all else.
};

// Calls a Builder, at the line of the first argument that has one.
Tensor Call(std::string_view builder, std::initializer_list<Arg> args);
std::vector<Tensor> CallMany(std::string_view builder,
                             std::initializer_list<Arg> args);

}  // namespace tracefn::internal

#endif  // FRONTENDS_CPP_BRIDGE_H_
