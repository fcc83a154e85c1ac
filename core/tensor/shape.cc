#include "core/tensor/shape.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_join.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

// Leaves room to multiply by any element's size, and to add a few such sizes.
constexpr int64_t kMaxElements = int64_t{1} << 56;

}  // namespace

absl::Status CheckShape(DimsView shape) {
  if (shape.size() > kMaxRank) {
    return InvalidArgument("rank ", shape.size(), " is above the limit of ",
                           kMaxRank);
  }
  int64_t count = 1;
  for (int64_t size : shape) {
    if (size < 0) {
      return InvalidArgument("shape ", ListText(shape), " has a negative size");
    }
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) ||
        count > kMaxElements) {
      return InvalidArgument("shape ", ListText(shape), " is too large");
    }
  }
  return absl::OkStatus();
}

Dims StridesOf(DimsView shape) {
  Dims strides(shape.size());
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    strides[i] = stride;
    stride *= shape[i];
  }
  return strides;
}

std::string ShapeText(DimsView shape) {
  const auto format = [](std::string* out, int64_t size) {
    absl::StrAppend(out, size == kUnknown ? "None" : absl::StrCat(size));
  };
  return absl::StrCat("[", absl::StrJoin(shape, ", ", format), "]");
}

std::string ListText(DimsView numbers) {
  return absl::StrCat("[", absl::StrJoin(numbers, ", "), "]");
}

absl::StatusOr<int64_t> NormalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    return InvalidArgument("axis ", axis, " is out of range for rank ", rank);
  }
  return axis < 0 ? axis + rank : axis;
}

bool PartialShape::is_known() const {
  return has_rank_ && std::ranges::find(dims_, kUnknown) == dims_.end();
}

int64_t PartialShape::num_elements() const {
  // Shape rules count a result's elements before anything has checked it.
  return is_known() && CheckShape(dims_).ok() ? NumElements(dims_) : kUnknown;
}

bool PartialShape::Covers(const PartialShape& other) const {
  return !has_rank_ || (other.has_rank_ && Covers(DimsView(other.dims_)));
}

bool PartialShape::Covers(DimsView shape) const {
  return !has_rank_ ||
         std::ranges::equal(dims_, shape, [](int64_t ours, int64_t theirs) {
           return ours == kUnknown || ours == theirs;
         });
}

std::optional<PartialShape> PartialShape::Intersect(
    const PartialShape& other) const {
  if (!has_rank_) return other;
  if (!other.has_rank_) return *this;
  if (rank() != other.rank()) return std::nullopt;
  Dims dims = dims_;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (other.dims_[i] == kUnknown) continue;
    if (dims[i] != kUnknown && dims[i] != other.dims_[i]) return std::nullopt;
    dims[i] = other.dims_[i];
  }
  return dims;
}

PartialShape PartialShape::Union(const PartialShape& other) const {
  if (!has_rank_ || rank() != other.rank()) return {};
  Dims dims = dims_;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] != other.dims_[i]) dims[i] = kUnknown;
  }
  return dims;
}

std::string PartialShape::ToString() const {
  return has_rank_ ? ShapeText(dims_) : "<unknown>";
}

absl::StatusOr<PartialShape> Broadcast(const PartialShape& a,
                                       const PartialShape& b) {
  if (!a.has_rank() || !b.has_rank()) return PartialShape();
  const int64_t rank = std::max(a.rank(), b.rank());
  Dims dims(rank);
  for (int64_t i = 1; i <= rank; ++i) {
    const int64_t x = i <= a.rank() ? a.dim(-i) : 1;
    const int64_t y = i <= b.rank() ? b.dim(-i) : 1;
    if (x != y && x != 1 && y != 1 && x != kUnknown && y != kUnknown) {
      return InvalidArgument("Incompatible shapes: ", a, " and ", b,
                             " do not broadcast");
    }
    dims[rank - i] = x == 1 || (x == kUnknown && y != 1) ? y : x;
  }
  return PartialShape(std::move(dims));
}

}  // namespace tfn
