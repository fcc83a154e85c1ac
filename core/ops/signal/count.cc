#include "core/ops/signal/count.h"

#include <algorithm>
#include <string>
#include <vector>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

// A vector with `own` for one axis of `x`, and `others` for the rest.
Value ForEachAxis(const Value& x, int64_t axis, const Count& own,
                  int64_t others) {
  if (x.shape().has_rank()) {
    std::vector<Count> counts(x.rank(), others);
    counts[axis < 0 ? axis + x.rank() : axis] = own;
    return VectorOf(counts);
  }
  const Count rank(Rank(x));
  return OneHot((axis < 0 ? rank + axis : axis).value(), rank.value(),
                own.value(), IntConstant(others), -1);
}

Value PaddingAfter(const Value& x, int64_t axis, const Count& count) {
  if (!x.shape().has_rank() || !count.known()) {
    const Value after = ForEachAxis(x, axis, count, 0);
    return Stack({ZerosLike(after), after}, 1);
  }
  Dims pairs(2 * x.rank(), 0);
  pairs[2 * (axis < 0 ? axis + x.rank() : axis) + 1] = *count.known();
  return Constant(TensorOfInts(DType::kInt64, {x.rank(), 2}, pairs));
}

}  // namespace

Count::Count(const Value& scalar) : value_(scalar) {
  if (const Tensor known = scalar.static_value()) known_ = IntAt(known, 0);
}

Count Count::Along(const Value& x, int64_t axis) {
  if (const PartialShape shape = x.shape(); -shape.rank() <= axis &&
                                            axis < shape.rank() &&
                                            shape.dim(axis) != kUnknown) {
    return shape.dim(axis);
  }
  return Count(SizeAlong(x, axis));
}

absl::StatusOr<Count> Count::Checked(const Value& given, std::string_view name,
                                     int64_t least) {
  TFN_RETURN_IF_ERROR(given.status());
  if (!IsInteger(given.dtype()) || given.rank() > 0)
    return ValueError(name, " must be an integer scalar, but is ",
                      given.spec().ToString());
  const std::string rule = absl::StrCat(name, " must be at least ", least);
  if (const Tensor known = given.static_value()) {
    const int64_t count = IntAt(known, 0);
    if (count >= least && count <= INT32_MAX) return Count(count);
    return ValueError(rule, " and fit in int32, but is ", count);
  }
  const Value count = EnsureShape(CountsAsInt32(given), Dims());
  TFN_RETURN_IF_ERROR(Require(GreaterEqual(count, IntConstant(least)), rule));
  return Count(count);
}

Value Count::As(DType dtype) const {
  return known_ ? Constant(dtype, static_cast<double>(*known_))
                : Cast(value_, dtype);
}

Value Count::Range(DType dtype) const {
  return Cast(tfn::Range(0, value(), 1), dtype);
}

Count operator+(const Count& a, const Count& b) {
  if (a.known() && b.known()) return *a.known() + *b.known();
  return Count(a.value() + b.value());
}

Count operator-(const Count& a, const Count& b) {
  if (a.known() && b.known()) return *a.known() - *b.known();
  return Count(a.value() - b.value());
}

Count operator*(const Count& a, const Count& b) {
  if (a.known() && b.known()) return *a.known() * *b.known();
  return Count(a.value() * b.value());
}

Count operator/(const Count& a, const Count& b) {
  if (!a.known() || !b.known()) return Count(FloorDiv(a.value(), b.value()));
  return *a.known() / *b.known() - (*a.known() % *b.known() < 0 ? 1 : 0);
}

Count Max(const Count& a, const Count& b) {
  if (a.known() && b.known()) return std::max(*a.known(), *b.known());
  return Count(Maximum(a.value(), b.value()));
}

Value VectorOf(Counts counts) {
  Dims known;
  for (const Count& count : counts) {
    if (count.known()) known.push_back(*count.known());
  }
  if (known.size() == counts.size()) return IntsConstant(known);
  Values values;
  for (const Count& count : counts) values.push_back(count.value());
  return Stack(values);
}

Value ShapeWith(const Value& x, int64_t axis, int64_t span, Counts sizes) {
  if (!x.shape().has_rank()) {
    const Value shape = Shape(x);
    Values parts = {Before(shape, axis), VectorOf(sizes)};
    if (axis + span != 0) parts.push_back(From(shape, axis + span));
    return Concat(parts, 0);
  }
  TFN_ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, x.rank()));
  std::vector<Count> all;
  for (int64_t i = 0; i < x.rank(); ++i) {
    if (i == axis) all.insert(all.end(), sizes.begin(), sizes.end());
    if (i < axis || i >= axis + span) all.push_back(Count::Along(x, i));
  }
  return VectorOf(all);
}

Value Resized(const Value& x, int64_t axis, const Count& size,
              const std::optional<Value>& fill) {
  TFN_RETURN_IF_ERROR(x.status());
  if (x.shape().has_rank())
    TFN_RETURN_IF_ERROR(NormalizeAxis(axis, x.rank()).status());
  const Count lacking = size - Count::Along(x, axis);
  const auto cut = [&](const Value& whole) {
    return Slice(whole, ForEachAxis(x, axis, 0, 0),
                 ForEachAxis(x, axis, size, -1));
  };
  if (lacking.known() == 0) return x;
  if (lacking.known() && *lacking.known() < 0) return cut(x);
  Value padded = Pad(x, PaddingAfter(x, axis, Max(lacking, 0)), fill);
  if (lacking.known()) return padded;
  // The reshape only tells the trace what sizes are known.
  return Reshape(cut(padded), ShapeWith(x, axis, 1, {size}));
}

absl::Status CheckLeastRank(const Value& x, int64_t rank, std::string_view op) {
  TFN_RETURN_IF_ERROR(x.status());
  if (!x.shape().has_rank() || x.rank() >= rank) return absl::OkStatus();
  return ValueError(op, " needs rank ", rank, " or more, but got shape ",
                    x.shape());
}

}  // namespace tfn
