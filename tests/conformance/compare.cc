#include "tests/conformance/compare.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "core/tensor/elements.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"

namespace tfn::conformance {
namespace {

bool Close(double got, double want, DType dtype, const Tolerance& tolerance) {
  if (std::isnan(want)) return std::isnan(got);
  if (got == want) {
    return !tolerance.signed_zeros || std::signbit(got) == std::signbit(want);
  }
  if (std::isinf(want) || tolerance.relative + tolerance.absolute == 0) {
    return false;
  }
  const bool wide = dtype == DType::kFloat64;
  const double epsilon = wide ? 0x1p-52 : 0x1p-23;
  const double rounding = dtype == DType::kFloat16    ? 0x1p-10
                          : dtype == DType::kBFloat16 ? 0x1p-7
                                                      : 0;
  // An approximation may flush what is below the normal range.
  const double floor = wide ? std::numeric_limits<double>::min()
                       : dtype == DType::kFloat16
                           ? 0x1p-24
                           : std::numeric_limits<float>::min();
  return std::abs(got - want) <=
         (tolerance.relative * epsilon + rounding) * std::abs(want) +
             tolerance.absolute * epsilon + floor;
}

std::string ElementText(const Tensor& tensor, int64_t index) {
  if (IsFloat(tensor.dtype())) {
    return absl::StrFormat("%.*g", tensor.dtype() == DType::kFloat64 ? 17 : 9,
                           DoubleAt(tensor, index));
  }
  if (tensor.dtype() == DType::kBool) {  // It may be neither 0 nor 1.
    return absl::StrCat(int{static_cast<const uint8_t*>(tensor.raw())[index]});
  }
  return absl::StrCat(IntAt(tensor, index));
}

absl::Status CompareArrays(const Tensor& got, const Tensor& want,
                           const Tolerance& tolerance) {
  if (TypeOf(got) != TypeOf(want)) {
    return InvalidArgument("is ", TypeOf(got).ToString(), ", not ",
                           TypeOf(want).ToString());
  }
  const DType dtype = want.dtype();
  const size_t size = SizeOf(dtype);
  int64_t first = 0;
  int64_t wrong = 0;
  for (int64_t i = want.num_elements(); i-- > 0;) {
    if (std::memcmp(static_cast<const char*>(got.raw()) + i * size,
                    static_cast<const char*>(want.raw()) + i * size,
                    size) == 0 ||
        (IsFloat(dtype) &&
         Close(DoubleAt(got, i), DoubleAt(want, i), dtype, tolerance))) {
      continue;
    }
    first = i;
    ++wrong;
  }
  if (wrong == 0) return absl::OkStatus();
  return InvalidArgument("element ", first, " is ", ElementText(got, first),
                         ", not ", ElementText(want, first), " (", wrong,
                         " of ", want.num_elements(), " differ)");
}

std::string_view Culprit(const absl::Status& status) {
  return status.message().substr(0, status.message().find(':'));
}

}  // namespace

absl::StatusOr<Tensor> AsHostArray(const Tensor& value) {
  if (value.dtype() != DType::kVariant) return value.In(nullptr);
  TFN_ASSIGN_OR_RETURN(const Tensor rows, value.object<TensorList>().Stack());
  return rows.In(nullptr);
}

absl::Status Compare(const Outcome& got, const Outcome& want,
                     const Tolerance& tolerance) {
  if (!got.ok() || !want.ok()) {
    if (got.status().code() == want.status().code() &&
        Culprit(got.status()) == Culprit(want.status())) {
      return absl::OkStatus();
    }
    return InvalidArgument("the run gave \"", got.status().ToString(),
                           "\", not \"", want.status().ToString(), "\"");
  }
  for (size_t k = 0; k < want->size(); ++k) {
    TFN_RETURN_IF_ERROR(
        Prefixed(absl::StrCat("output ", k),
                 CompareArrays((*got)[k], (*want)[k], tolerance)));
  }
  return absl::OkStatus();
}

}  // namespace tfn::conformance
