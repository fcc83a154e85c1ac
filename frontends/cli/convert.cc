#include "frontends/cli/convert.h"

#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "core/tensor/convert.h"
#include "core/tensor/status.h"

namespace tfn::cli {
namespace {

using Exact = long double;  // Holds each value of each plain dtype.
static_assert(std::numeric_limits<Exact>::digits >= 64);

}  // namespace

absl::StatusOr<Tensor> ConvertArray(const Tensor& array, DType dtype) {
  Exact (*read)(const Tensor&, int64_t) = nullptr;
  VisitDType<kPlain>(array.dtype(), [&]<typename From>() {
    read = [](const Tensor& tensor, int64_t i) {
      return Convert<Exact>(tensor.elements<From>()[i]);
    };
  });
  TFN_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(dtype, array.shape()));
  absl::Status status;
  VisitDType<kPlain>(dtype, [&]<typename To>() {
    const absl::Span<To> elements = result.mutable_elements<To>();
    for (int64_t i = 0; i < std::ssize(elements) && status.ok(); ++i) {
      const Exact given = read(array, i);
      elements[i] = Convert<To>(given);
      const auto kept = Convert<Exact>(elements[i]);
      if (IsFloat(dtype) ? std::isinf(kept) == std::isinf(given)
                         : kept == given)
        continue;
      status = InvalidArgument("its element ", i, " is ",
                               absl::StrFormat("%.20g", given), ", which ",
                               dtype, " cannot hold");
    }
  });
  TFN_RETURN_IF_ERROR(status);
  return result;
}

}  // namespace tfn::cli
