#include "core/tensor/elements.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>
#include <type_traits>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/tensor/convert.h"
#include "core/tensor/key_bytes.h"
#include "core/threads/float_mode.h"

namespace tfn {
namespace {

// The shorter of two precisions that reads back as the same number.
std::string FormatFloat(double value, DType dtype) {
  const bool wide = dtype == DType::kFloat64;
  std::string text = absl::StrFormat("%.*g", wide ? 15 : 6, value);
  const double back = std::strtod(text.c_str(), nullptr);
  if (SizeOf(dtype) == 2 ||
      (wide ? back == value
            : static_cast<float>(back) == static_cast<float>(value))) {
    return text;
  }
  return absl::StrFormat("%.*g", wide ? 17 : 9, value);
}

std::string FormatElement(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::kString) {
    const std::string& text = tensor.elements<std::string>()[index];
    return tensor.rank() == 0
               ? text
               : absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"");
  }
  if (IsComplex(tensor.dtype())) {
    const DType part = RealDTypeOf(tensor.dtype());
    const Tensor pairs = tensor.View(part, {2 * tensor.num_elements()});
    const std::string imag = FormatFloat(DoubleAt(pairs, 2 * index + 1), part);
    return absl::StrCat(FormatFloat(DoubleAt(pairs, 2 * index), part),
                        imag[0] == '-' ? "" : "+", imag, "j");
  }
  if (IsFloat(tensor.dtype())) {
    return FormatFloat(DoubleAt(tensor, index), tensor.dtype());
  }
  if (tensor.dtype() == DType::kUInt64) {
    return absl::StrCat(tensor.elements<uint64_t>()[index]);
  }
  return absl::StrCat(IntAt(tensor, index));
}

void FormatAxis(const Tensor& tensor, int64_t axis, int64_t start,
                int64_t edge_items, std::string& out) {
  if (axis == tensor.rank()) {
    out += FormatElement(tensor, start);
    return;
  }
  const int64_t size = tensor.shape()[axis];
  const int64_t stride =
      NumElements(DimsView(tensor.shape()).subspan(axis + 1));
  const int64_t inner = tensor.rank() - axis - 1;
  const std::string gap =
      inner == 0 ? " " : std::string(inner, '\n') + std::string(axis + 1, ' ');
  out += '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) out += gap;
    if (i == edge_items && size > 2 * edge_items) {
      out += "...";
      i = size - edge_items - 1;
    } else {
      FormatAxis(tensor, axis + 1, start + i * stride, edge_items, out);
    }
  }
  out += ']';
}

}  // namespace

double DoubleAt(const Tensor& tensor, int64_t index) {
  double value = 0;
  VisitDType<kPlain>(tensor.dtype(), [&]<typename T>() {
    value = Convert<double>(tensor.elements<T>()[index]);
  });
  return value;
}

int64_t IntAt(const Tensor& tensor, int64_t index) {
  int64_t value = 0;
  VisitDType<kIntegers | kBools>(tensor.dtype(), [&]<typename T>() {
    value = Convert<int64_t>(tensor.elements<T>()[index]);
  });
  return value;
}

Dims IntsOf(const Tensor& tensor) {
  Dims values(tensor.num_elements());
  for (int64_t i = 0; i < tensor.num_elements(); ++i) {
    values[i] = IntAt(tensor, i);
  }
  return values;
}

Tensor ScalarOf(DType dtype, double value) {
  const DefaultFloatMode mode;
  Tensor tensor;
  VisitDType<kPlain>(
      dtype, [&]<typename T>() { tensor = Tensor::Scalar(Convert<T>(value)); });
  return tensor;
}

Tensor TensorOfInts(DType dtype, DimsView shape, DimsView values) {
  Tensor tensor = Tensor::Allocate(dtype, shape).value();
  VisitDType<kPlain>(dtype, [&]<typename T>() {
    std::ranges::transform(values, tensor.mutable_elements<T>().begin(),
                           Convert<T, int64_t>);
  });
  return tensor;
}

absl::Status CopyElements(const Tensor& from, int64_t from_start, Tensor& to,
                          int64_t to_start, int64_t count) {
  if (count == 0) return absl::OkStatus();
  if (to.dtype() == DType::kString) {
    std::copy_n(&from.elements<std::string>()[from_start], count,
                &to.mutable_elements<std::string>()[to_start]);
    return absl::OkStatus();
  }
  const size_t size = SizeOf(to.dtype());
  return CopyBytes(from.memory(), {from.address().handle, from_start * size},
                   to.memory(), {to.address().handle, to_start * size},
                   count * size);
}

bool SameBits(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.dtype() == DType::kString) {
    return a.elements<std::string>() == b.elements<std::string>();
  }
  return std::memcmp(a.raw(), b.raw(), a.bytes()) == 0;
}

void AppendBits(const Tensor& tensor, std::string& out) {
  AppendRaw(tensor.dtype(), out);
  out += static_cast<char>(tensor.rank());
  for (int64_t size : tensor.shape()) AppendRaw(size, out);
  if (tensor.dtype() != DType::kString) {
    out.append(static_cast<const char*>(tensor.raw()), tensor.bytes());
    return;
  }
  for (const std::string& text : tensor.elements<std::string>()) {
    AppendRaw(text.size(), out);
    out += text;
  }
}

std::string FormatElements(const Tensor& tensor, int64_t edge_items) {
  if (!IsIn(tensor.dtype(), kData))
    return absl::StrCat("<", tensor.dtype(), ">");
  if (tensor.num_elements() == 0) return "[]";
  std::string out;
  FormatAxis(tensor, 0, 0, edge_items, out);
  return out;
}

}  // namespace tfn
