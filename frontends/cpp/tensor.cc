#include "tracefn/tensor.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <ostream>

#include "core/ops/array/array.h"
#include "core/tensor/elements.h"
#include "frontends/cpp/bridge.h"
#include "tracefn/operators.h"
#include "tracefn/ops.h"
#include "tracefn/variable.h"

namespace tracefn {
namespace {

using internal::Bridge;
using internal::Take;
using internal::Throw;
using internal::ToCore;

const tfn::Value& NotNull(const Tensor& tensor) {
  if (tensor.is_null()) Throw(tfn::TypeError("the tensor is null"));
  return Bridge::ValueOf(tensor);
}

tfn::Subscript::Bound BoundOf(const Operand& operand) {
  if (Bridge::IsNone(operand)) return {};
  const tfn::BuilderArg arg = Bridge::ToArg(operand);
  if (const auto* const number = std::get_if<int64_t>(&arg)) return *number;
  return Bridge::ToValue(operand);
}

bool IsBool(const Operand& x) {
  return Bridge::DTypeOf(x) == tfn::DType::kBool;
}

}  // namespace

Tensor::Tensor() noexcept { new (storage_) tfn::Value(); }
Tensor::Tensor(const Tensor& other) noexcept {
  new (storage_) tfn::Value(Bridge::ValueOf(other));
}
// A value that was moved from holds an error, where a tensor must be null.
Tensor::Tensor(Tensor&& other) noexcept {
  new (storage_) tfn::Value(std::exchange(Bridge::ValueOf(other), {}));
}
Tensor& Tensor::operator=(const Tensor& other) noexcept {
  Bridge::ValueOf(*this) = Bridge::ValueOf(other);
  return *this;
}
Tensor& Tensor::operator=(Tensor&& other) noexcept {
  Bridge::ValueOf(*this) = std::exchange(Bridge::ValueOf(other), {});
  return *this;
}
Tensor::~Tensor() { std::destroy_at(&Bridge::ValueOf(*this)); }

bool Tensor::is_null() const noexcept {
  return Bridge::ValueOf(*this).is_null();
}
bool Tensor::is_symbolic() const noexcept {
  return Bridge::ValueOf(*this).is_symbolic();
}
DType Tensor::dtype() const {
  return internal::FromCore(NotNull(*this).dtype());
}
Shape Tensor::shape() const {
  return internal::FromCore(NotNull(*this).shape());
}

size_t Tensor::Count() const {
  const tfn::Value& value = NotNull(*this);
  if (!value.is_eager()) Throw(value.ToHost().status());
  return value.tensor().num_elements();
}

void Tensor::CopyOut(DType dtype, void* values, size_t count) const {
  const tfn::Tensor host = Take(NotNull(*this).ToHost());
  if (host.dtype() != ToCore(dtype)) {
    Throw(tfn::TypeError("a ", host.dtype(), " tensor cannot be read as ",
                         ToCore(dtype), ". Cast it first."));
  }
  if (static_cast<size_t>(host.num_elements()) != count) {
    Throw(tfn::ValueError("a tensor of shape ", tfn::ShapeText(host.shape()),
                          " has ", host.num_elements(), " elements, not ",
                          count));
  }
  if (dtype == string) {
    std::ranges::copy(host.elements<std::string>(),
                      static_cast<std::string*>(values));
  } else if (count > 0) {
    std::memcpy(values, host.raw(), host.bytes());
  }
}

Tensor::operator bool() const {
  const tfn::Value& value = NotNull(*this);
  if (value.is_symbolic()) {
    Throw(tfn::TypeError(
        value.node().origin.ToString(),
        ": C++ cannot branch on a symbolic tensor, which has no value yet. Use "
        "cond, while_loop or where, and `&`, `|` and `~` for logic."));
  }
  const tfn::Tensor host = Take(value.ToHost());
  if (host.num_elements() != 1 || !tfn::IsPlain(host.dtype())) {
    Throw(tfn::ValueError("a condition must be one number or bool, but is ",
                          value.spec().ToString()));
  }
  if (tfn::IsComplex(host.dtype())) return static_cast<bool>(*this != 0);
  return tfn::DoubleAt(host, 0) != 0;
}

Tensor Tensor::operator[](const Index& index) const { return (*this)[{index}]; }

Tensor Tensor::operator[](std::initializer_list<Index> indices) const {
  const tfn::OriginScope origin(
      ToCore(indices.size() == 0 ? internal::Here() : indices.begin()->here_));
  return Bridge::Wrap(
      tfn::GetItem(NotNull(*this), Bridge::ToSubscripts(indices)));
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  const tfn::Value& value = Bridge::ValueOf(tensor);
  if (value.is_null()) return out << "<null>";
  if (value.is_symbolic()) {
    return out << "<symbolic " << value.spec().ToString() << ">";
  }
  return out << tfn::FormatElements(Take(value.ToHost()));
}

Tensor operator-(const Operand& x) { return negative(x); }
Tensor operator+(const Operand& x, const Operand& y) { return add(x, y); }
Tensor operator-(const Operand& x, const Operand& y) { return subtract(x, y); }
Tensor operator*(const Operand& x, const Operand& y) { return multiply(x, y); }
Tensor operator/(const Operand& x, const Operand& y) { return divide(x, y); }
Tensor operator%(const Operand& x, const Operand& y) { return floormod(x, y); }
Tensor operator==(const Operand& x, const Operand& y) { return equal(x, y); }
Tensor operator!=(const Operand& x, const Operand& y) {
  return not_equal(x, y);
}
Tensor operator<(const Operand& x, const Operand& y) { return less(x, y); }
Tensor operator<=(const Operand& x, const Operand& y) {
  return less_equal(x, y);
}
Tensor operator>(const Operand& x, const Operand& y) { return greater(x, y); }
Tensor operator>=(const Operand& x, const Operand& y) {
  return greater_equal(x, y);
}
Tensor operator~(const Operand& x) {
  return IsBool(x) ? logical_not(x) : invert(x);
}
Tensor operator&(const Operand& x, const Operand& y) {
  return IsBool(x) ? logical_and(x, y) : bitwise_and(x, y);
}
Tensor operator|(const Operand& x, const Operand& y) {
  return IsBool(x) ? logical_or(x, y) : bitwise_or(x, y);
}
Tensor operator^(const Operand& x, const Operand& y) {
  return IsBool(x) ? logical_xor(x, y) : bitwise_xor(x, y);
}

Operand::Operand(const Variable& variable, Here here)
    : value_(variable.read(here)), here_(here) {}

Operand::Operand(const Shape& shape, Here here)
    : value_(shape.sizes()), here_(here) {
  if (shape.is_fully_defined()) return;
  const tfn::OriginScope origin(ToCore(here));
  Throw(tfn::ValueError("the shape ", ToCore(shape),
                        " is not fully known. Use the op shape(x), which "
                        "gives it when the function runs."));
}

void Operand::SetUnsigned(uint64_t number) {
  if (std::in_range<int64_t>(number)) {
    value_ = static_cast<int64_t>(number);
  } else {
    value_ = constant(number);
  }
}

Operands::Operands(const std::vector<Tensor>& list, Here here) : here_(here) {
  list_.reserve(list.size());
  for (const Tensor& tensor : list) list_.emplace_back(tensor, here);
}

Tensor constant(std::string_view text) {
  return Bridge::Wrap(tfn::Tensor::Scalar(std::string(text)));
}

namespace internal {

std::vector<tfn::Subscript> Bridge::ToSubscripts(
    std::initializer_list<Index> indices) {
  using Kind = tfn::Subscript::Kind;
  std::vector<tfn::Subscript> parts;
  for (const Index& index : indices) {
    tfn::Subscript& part = parts.emplace_back();
    if (const auto* const operand = std::get_if<Operand>(&index.value_)) {
      part = {Kind::kIndex, BoundOf(*operand)};
    } else if (const auto* const s = std::get_if<Slice>(&index.value_)) {
      part = {Kind::kSlice, BoundOf(s->start), BoundOf(s->stop),
              BoundOf(s->step)};
    } else if (const auto mark = std::get<IndexMark>(index.value_);
               mark != all) {
      part.kind = mark == ellipsis ? Kind::kEllipsis : Kind::kNewAxis;
    }
  }
  return parts;
}

Tensor MakeConstant(DType dtype, const Shape& shape, const void* values,
                    size_t count) {
  const tfn::PartialShape sizes = ToCore(shape);
  if (sizes.num_elements() != static_cast<int64_t>(count)) {
    Throw(tfn::ValueError(count, " values cannot have the shape ", sizes));
  }
  return Bridge::Wrap(tfn::Tensor::Copy(ToCore(dtype), sizes.dims(), values));
}

void CheckRowLength(size_t length, size_t first_length) {
  if (length == first_length) return;
  Throw(
      tfn::ValueError("the rows of a constant must be of one length, but have ",
                      first_length, " and ", length, " values"));
}

}  // namespace internal
}  // namespace tracefn
