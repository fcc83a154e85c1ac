// Shapes, fully or partly known.

#ifndef CORE_TENSOR_SHAPE_H_
#define CORE_TENSOR_SHAPE_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tfn {

// A short list of sizes, axes or strides.
using Dims = absl::InlinedVector<int64_t, 6>;
using DimsView = absl::Span<const int64_t>;

inline constexpr int64_t kUnknown = -1;  // A size or rank.
inline constexpr int kMaxRank = 64;

// The product of sizes that CheckShape accepts.
inline int64_t NumElements(DimsView shape) {
  int64_t count = 1;
  for (int64_t size : shape) count *= size;
  return count;
}

// Fails on a negative size, a rank above kMaxRank, or sizes so large that a
// product of some of them, or a count of bytes, could overflow.
absl::Status CheckShape(DimsView shape);

// The row-major strides of a dense tensor, in elements.
Dims StridesOf(DimsView shape);

// "[2, 3]", with "None" for kUnknown.
std::string ShapeText(DimsView shape);
// "[1, -1]".
std::string ListText(DimsView numbers);

// `axis` in [0, rank), from one in [-rank, rank).
absl::StatusOr<int64_t> NormalizeAxis(int64_t axis, int64_t rank);

// A shape whose rank or sizes may be unknown.
class PartialShape {
 public:
  PartialShape() = default;  // Of unknown rank.
  // NOLINTBEGIN(google-explicit-constructor): a shape is a partial shape.
  PartialShape(Dims dims) : has_rank_(true), dims_(std::move(dims)) {}
  PartialShape(DimsView dims)
      : has_rank_(true), dims_(dims.begin(), dims.end()) {}
  // NOLINTEND(google-explicit-constructor)

  static PartialShape Scalar() { return Dims(); }
  static PartialShape Of(std::initializer_list<int64_t> dims) {
    return Dims(dims);
  }
  // All sizes unknown; the rank may be kUnknown too.
  static PartialShape OfRank(int64_t rank) {
    return rank < 0 ? PartialShape() : PartialShape(Dims(rank, kUnknown));
  }

  bool has_rank() const { return has_rank_; }
  int64_t rank() const {
    return has_rank_ ? static_cast<int64_t>(dims_.size()) : kUnknown;
  }
  const Dims& dims() const { return dims_; }  // Empty without a rank.
  // A negative axis counts from the end. kUnknown without a rank.
  int64_t dim(int64_t axis) const {
    return has_rank_ ? dims_[axis < 0 ? axis + rank() : axis] : kUnknown;
  }
  bool is_known() const;
  int64_t num_elements() const;  // Or kUnknown.

  // Whether every shape that `other` allows is allowed here.
  bool Covers(const PartialShape& other) const;
  bool Covers(DimsView shape) const;
  // Combines what both know. Returns nullopt if no shape fits both.
  std::optional<PartialShape> Intersect(const PartialShape& other) const;
  // The most specific shape that covers both.
  PartialShape Union(const PartialShape& other) const;

  std::string ToString() const;

  bool operator==(const PartialShape&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const PartialShape& shape) {
    return H::combine(std::move(hash), shape.has_rank_, shape.dims_);
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const PartialShape& shape) {
    sink.Append(shape.ToString());
  }

 private:
  bool has_rank_ = false;
  Dims dims_;
};

// The shape of an element-wise result, by NumPy's rule.
absl::StatusOr<PartialShape> Broadcast(const PartialShape& a,
                                       const PartialShape& b);

}  // namespace tfn

#endif  // CORE_TENSOR_SHAPE_H_
