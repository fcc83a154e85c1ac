#include "frontends/cli/values/convert.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <optional>
#include <string>

#include "absl/strings/str_format.h"
#include "core/tensor/convert.h"
#include "core/tensor/status.h"

namespace tfn::cli {
namespace {

using Part = long double;  // Holds each value of each real dtype.
static_assert(std::numeric_limits<Part>::digits >= 64);
using Exact = std::complex<Part>;

template <typename T>
Exact ToExact(T x) {
  if constexpr (IsComplex(kDTypeOf<T>)) {
    return x;
  } else {
    return Convert<Part>(x);
  }
}

template <typename T>
T FromExact(Exact x) {
  if constexpr (IsComplex(kDTypeOf<T>)) {
    return T(x);
  } else {
    return Convert<T>(x.real());
  }
}

bool IsKept(Exact given, Exact kept, DType dtype) {
  const auto agree = [](Part a, Part b, bool may_round) {
    return may_round ? std::isinf(a) == std::isinf(b) : a == b;
  };
  return agree(given.real(), kept.real(), IsInexact(dtype)) &&
         agree(given.imag(), kept.imag(), IsComplex(dtype));
}

std::string Text(Exact x) {
  return x.imag() == 0 ? absl::StrFormat("%.20g", x.real())
                       : absl::StrFormat("%.20g%+.20gj", x.real(), x.imag());
}

std::optional<Dims> FitShape(const Dims& shape, const PartialShape& wanted) {
  if (!wanted.has_rank()) return shape;
  for (int64_t front = wanted.rank() - std::ssize(shape); front >= 0; --front) {
    Dims padded(wanted.rank(), 1);
    std::ranges::copy(shape, padded.begin() + front);
    if (wanted.Covers(DimsView(padded))) return padded;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Tensor> ConvertArray(const Tensor& array, DType dtype) {
  Exact (*read)(const Tensor&, int64_t) = nullptr;
  VisitDType<kPlain>(array.dtype(), [&]<typename From>() {
    read = [](const Tensor& tensor, int64_t i) {
      return ToExact(tensor.elements<From>()[i]);
    };
  });
  TFN_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(dtype, array.shape()));
  absl::Status status;
  VisitDType<kPlain>(dtype, [&]<typename To>() {
    const absl::Span<To> elements = result.mutable_elements<To>();
    for (int64_t i = 0; i < std::ssize(elements) && status.ok(); ++i) {
      const Exact given = read(array, i);
      elements[i] = FromExact<To>(given);
      if (IsKept(given, ToExact(elements[i]), dtype)) continue;
      status = InvalidArgument("its element ", i, " is ", Text(given),
                               ", which ", dtype, " cannot hold");
    }
  });
  TFN_RETURN_IF_ERROR(status);
  return result;
}

absl::StatusOr<Tensor> FitArray(const Tensor& array, const TensorSpec& spec,
                                std::vector<Dims> shapes) {
  if (shapes.empty()) shapes.push_back(array.shape());
  for (const Dims& each : shapes) {
    const std::optional<Dims> shape = FitShape(each, spec.shape);
    if (!shape) continue;
    Tensor fitted = array.View(array.dtype(), *shape);
    const bool converts = array.dtype() != spec.dtype &&
                          IsPlain(array.dtype()) && IsPlain(spec.dtype);
    return converts ? ConvertArray(fitted, spec.dtype) : std::move(fitted);
  }
  return array;
}

}  // namespace tfn::cli
