// Sizes that a formula computes with, and shapes that are made of them.

#ifndef CORE_OPS_SIGNAL_COUNT_H_
#define CORE_OPS_SIGNAL_COUNT_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/trace/value.h"

namespace tfn {

// An integer that may be known only at run time. A trace folds no constants, so
// arithmetic on known counts is done here, which keeps shapes static.
class Count {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): for `count + 1`.
  Count(int64_t known) : known_(known) {}
  explicit Count(const Value& scalar);  // An int32 one.

  // The size of an axis, which counts from the end if it is negative.
  static Count Along(const Value& x, int64_t axis);
  // A user's argument, which must be an integer scalar of at least `least`.
  static absl::StatusOr<Count> Checked(const Value& given,
                                       std::string_view name, int64_t least);

  const std::optional<int64_t>& known() const { return known_; }
  Value value() const { return known_ ? IntConstant(*known_) : value_; }
  Value As(DType dtype) const;
  Value Range(DType dtype = DType::kInt32) const;  // 0, 1, 2... up to it.

 private:
  std::optional<int64_t> known_;
  Value value_;
};

Count operator+(const Count& a, const Count& b);
Count operator-(const Count& a, const Count& b);
Count operator*(const Count& a, const Count& b);
Count operator/(const Count& a, const Count& b);  // Rounds down. `b` > 0.
Count Max(const Count& a, const Count& b);

using Counts = absl::Span<const Count>;

Value VectorOf(Counts counts);
// The shape of `x`, with `sizes` in place of `span` axes from `axis` on.
Value ShapeWith(const Value& x, int64_t axis, int64_t span, Counts sizes);
// `x` with this size along `axis`: cut short, or with `fill` or zeros added.
Value Resized(const Value& x, int64_t axis, const Count& size,
              const std::optional<Value>& fill = {});

// Fails if `x` is known to have a lower rank.
absl::Status CheckLeastRank(const Value& x, int64_t rank, std::string_view op);

}  // namespace tfn

#endif  // CORE_OPS_SIGNAL_COUNT_H_
