#include "tracefn/types.h"

#include <algorithm>
#include <ostream>

#include "frontends/cpp/bridge.h"

namespace tracefn {

static_assert(unknown == tfn::kUnknown);
// A public header cannot include the core's table, so it repeats the numbers.
#define TFN_CHECK_NUMBER(dtype, number, ...) \
  static_assert(static_cast<int>(DType::dtype) == (number));
TFN_ARRAY_DTYPES(TFN_CHECK_NUMBER)
#undef TFN_CHECK_NUMBER

Shape Shape::of_unknown_rank() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

int64_t Shape::operator[](int64_t axis) const {
  if (!has_rank_) return unknown;
  return sizes_[internal::Take(tfn::NormalizeAxis(axis, rank()))];
}

bool Shape::is_fully_defined() const {
  return has_rank_ && std::ranges::count(sizes_, unknown) == 0;
}

std::ostream& operator<<(std::ostream& out, DType dtype) {
  return out << tfn::NameOf(internal::ToCore(dtype));
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << (shape.rank() == unknown ? tfn::PartialShape().ToString()
                                         : tfn::ShapeText(shape.sizes()));
}

std::ostream& operator<<(std::ostream& out, const TensorSpec& spec) {
  if (!spec.name.empty()) out << spec.name << ": ";
  return out << spec.dtype << spec.shape;
}

}  // namespace tracefn
