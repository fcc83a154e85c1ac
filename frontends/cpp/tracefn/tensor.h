// Tensors, and what may stand for one in an op.

#ifndef TRACEFN_TENSOR_H_
#define TRACEFN_TENSOR_H_

#include <algorithm>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <optional>
#include <ranges>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tracefn/types.h"

namespace tracefn {

class Index;
class Variable;
namespace internal {
class Flat;
struct Bridge;
// As a default argument, the line of the user's call.
using Here = std::source_location;
}  // namespace internal

// An immutable array. Copies are cheap, and share the elements. Inside a trace,
// ops give symbolic tensors, which have a dtype and a shape but no elements.
class Tensor {
 public:
  Tensor() noexcept;  // Null: it can be assigned to, and little else.
  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(const Tensor& other) noexcept;
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();

  bool is_null() const noexcept;
  bool is_symbolic() const noexcept;
  DType dtype() const;
  Shape shape() const;

  // These copy the elements, in row-major order. T must match the dtype.
  template <Element T>
  T item() const {
    T value{};
    CopyOut(dtype_of<T>, &value, 1);
    return value;
  }
  template <Element T>
  std::vector<T> to_vector() const {
    const size_t count = Count();
    if constexpr (std::is_same_v<T, bool>) {
      const auto flags = std::make_unique<bool[]>(count);
      CopyOut(bool_, flags.get(), count);
      return std::vector<bool>(flags.get(), flags.get() + count);
    } else {
      std::vector<T> values(count);
      CopyOut(dtype_of<T>, values.data(), count);
      return values;
    }
  }
  template <Element T>
  void copy_to(std::span<T> values) const {
    CopyOut(dtype_of<T>, values.data(), values.size());
  }

  // Whether its one element is not zero. For a symbolic tensor, use cond.
  explicit operator bool() const;

  // As in Python: x[0], x[i], x[mask], x[{all, Slice(1, -1), newaxis}].
  Tensor operator[](const Index& index) const;
  Tensor operator[](std::initializer_list<Index> indices) const;

 private:
  friend class internal::Flat;
  friend struct internal::Bridge;

  size_t Count() const;
  void CopyOut(DType dtype, void* values, size_t count) const;

  // Holds the core's value in place, so that a tensor needs no allocation of
  // its own and this header none of the core's.
  alignas(void*) std::byte storage_[5 * sizeof(void*)];
};

// Its elements as tf.print shows them, or a description if it is symbolic.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

// An argument that is left out.
inline constexpr std::nullopt_t none = std::nullopt;

// A parameter of an op: a tensor, the present value of a variable, a list of
// integers, or a bare value, which takes the dtype of the other operands. It
// also notes the line of the call, for errors. There is no need to name it.
class Operand {
  using Here = internal::Here;

 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Tensor tensor, Here here = Here::current())
      : value_(std::move(tensor)), here_(here) {}
  Operand(const Variable& variable, Here here = Here::current());
  Operand(std::nullopt_t, Here here = Here::current()) : here_(here) {}
  template <Number T>
  Operand(T number, Here here = Here::current()) : here_(here) {
    if constexpr (std::is_same_v<T, bool>) {
      value_ = number;
    } else if constexpr (std::is_floating_point_v<T>) {
      value_ = static_cast<double>(number);
    } else if constexpr (dtype_of<T> == uint64) {
      SetUnsigned(number);
    } else {
      value_ = static_cast<int64_t>(number);
    }
  }
  template <ComplexNumber T>
  Operand(T number, Here here = Here::current())
      : value_(std::complex<double>(number)), here_(here) {}
  template <std::convertible_to<std::string_view> T>
  Operand(const T& text, Here here = Here::current())
      : value_(std::string(text)), here_(here) {}
  Operand(std::initializer_list<int64_t> list, Here here = Here::current())
      : value_(std::vector(list)), here_(here) {}
  Operand(std::vector<int64_t> list, Here here = Here::current())
      : value_(std::move(list)), here_(here) {}
  Operand(const Shape& shape, Here here = Here::current());
  // NOLINTEND(google-explicit-constructor)

 private:
  friend struct internal::Bridge;

  void SetUnsigned(uint64_t number);

  std::variant<std::monostate, Tensor, bool, int64_t, double,
               std::complex<double>, std::string, std::vector<int64_t>>
      value_;
  Here here_;
};

// Several operands: {x, y, 1}, a vector of tensors, or just one.
class Operands {
  using Here = internal::Here;

 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operands(std::initializer_list<Operand> list, Here here = Here::current())
      : list_(list), here_(here) {}
  Operands(const std::vector<Tensor>& list, Here here = Here::current());
  template <std::convertible_to<Operand> T>
  Operands(const T& only, Here here = Here::current())
      : list_(1, Operand(only, here)), here_(here) {}
  Operands(const Operand& only, Here here = Here::current())
      : list_(1, only), here_(here) {}
  // NOLINTEND(google-explicit-constructor)

 private:
  friend struct internal::Bridge;

  std::vector<Operand> list_;
  Here here_;
};

// Python's start:stop:step.
struct Slice {
  explicit Slice(Operand start = none, Operand stop = none, Operand step = none)
      : start(std::move(start)), stop(std::move(stop)), step(std::move(step)) {}

  Operand start;
  Operand stop;
  Operand step;
};

enum class IndexMark : uint8_t { kAll, kEllipsis, kNewAxis };
inline constexpr IndexMark all = IndexMark::kAll;            // Python's `:`.
inline constexpr IndexMark ellipsis = IndexMark::kEllipsis;  // Python's `...`.
inline constexpr IndexMark newaxis = IndexMark::kNewAxis;

// One part of a subscript. There is no need to name it.
class Index {
  using Here = internal::Here;

 public:
  // NOLINTBEGIN(google-explicit-constructor)
  template <typename T>
    requires(std::integral<T> || std::convertible_to<T, Tensor>)
  Index(const T& index, Here here = Here::current())
      : value_(Operand(index, here)), here_(here) {}
  Index(Slice slice, Here here = Here::current())
      : value_(std::move(slice)), here_(here) {}
  Index(IndexMark mark, Here here = Here::current())
      : value_(mark), here_(here) {}
  // NOLINTEND(google-explicit-constructor)

 private:
  friend class Tensor;
  friend struct internal::Bridge;

  std::variant<IndexMark, Operand, Slice> value_;
  Here here_;
};

namespace internal {

Tensor MakeConstant(DType dtype, const Shape& shape, const void* values,
                    size_t count);

template <Element T, typename Range>
Tensor MakeConstant(const Shape& shape, const Range& values) {
  const size_t count = std::size(values);
  if constexpr (std::ranges::contiguous_range<Range>) {
    return MakeConstant(dtype_of<T>, shape, std::data(values), count);
  } else {
    const auto dense = std::make_unique<T[]>(count);
    std::copy(std::begin(values), std::end(values), dense.get());
    return MakeConstant(dtype_of<T>, shape, dense.get(), count);
  }
}

template <typename T>
concept Elements =
    std::ranges::sized_range<T> && Element<std::ranges::range_value_t<T>> &&
    !std::convertible_to<T, std::string_view>;

void CheckRowLength(size_t length, size_t first_length);

}  // namespace internal

// A copy of C++ values, with the dtype of their type: 1.f is a float32, and 1.0
// a float64.
template <typename T>
  requires(Number<T> || ComplexNumber<T>)
Tensor constant(T value) {
  return internal::MakeConstant(dtype_of<T>, {}, &value, 1);
}
Tensor constant(std::string_view text);
template <Element T>
Tensor constant(std::initializer_list<T> values) {
  return internal::MakeConstant<T>({std::ssize(values)}, values);
}
template <Element T>
Tensor constant(std::initializer_list<std::initializer_list<T>> rows) {
  const size_t columns = rows.size() == 0 ? 0 : rows.begin()->size();
  std::vector<T> values;
  for (const auto& row : rows) {
    internal::CheckRowLength(row.size(), columns);
    values.insert(values.end(), row);
  }
  return internal::MakeConstant<T>(
      {std::ssize(rows), static_cast<int64_t>(columns)}, values);
}
// From a vector, a span or any such range, in row-major order.
template <internal::Elements Range>
Tensor constant(const Range& values, const Shape& shape) {
  return internal::MakeConstant<std::ranges::range_value_t<Range>>(shape,
                                                                   values);
}
template <internal::Elements Range>
Tensor constant(const Range& values) {
  return constant(values, Shape{std::ssize(values)});
}

}  // namespace tracefn

#endif  // TRACEFN_TENSOR_H_
