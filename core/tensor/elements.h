// Reads, makes, copies and prints the elements of tensors, whatever their
// dtype.

#ifndef CORE_TENSOR_ELEMENTS_H_
#define CORE_TENSOR_ELEMENTS_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "core/tensor/tensor.h"

namespace tfn {

// Element `index` of a plain host tensor, read as flat. IntAt needs an integer
// or bool tensor.
double DoubleAt(const Tensor& tensor, int64_t index);
int64_t IntAt(const Tensor& tensor, int64_t index);
Dims IntsOf(const Tensor& tensor);

// A scalar of a plain dtype. See Convert on a value that does not fit.
Tensor ScalarOf(DType dtype, double value);
// A small tensor of a plain dtype, converted as by static_cast.
Tensor TensorOfInts(DType dtype, DimsView shape, DimsView values);

// Copies `count` elements between tensors of one dtype, both read as flat. They
// may be in any memories. It cannot fail if both are on the host.
absl::Status CopyElements(const Tensor& from, int64_t from_start, Tensor& to,
                          int64_t to_start, int64_t count);

// Whether two host tensors have the same dtype, shape and bits.
bool SameBits(const Tensor& a, const Tensor& b);
// Appends bytes that are equal exactly when SameBits holds.
void AppendBits(const Tensor& tensor, std::string& out);

// The elements of a host tensor as tf.print shows them: "[1 2 ... 8 9]". Each
// axis shows at most `edge_items` at each end, or all if that is negative.
std::string FormatElements(const Tensor& tensor, int64_t edge_items = 3);

}  // namespace tfn

#endif  // CORE_TENSOR_ELEMENTS_H_
