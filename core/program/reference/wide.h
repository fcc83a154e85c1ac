// Arithmetic is written for three wide types only: double for floats, int64_t
// for signed integers, and uint64_t for unsigned ones and bool. Operands are
// widened exactly, and each result is narrowed once.

#ifndef CORE_PROGRAM_REFERENCE_WIDE_H_
#define CORE_PROGRAM_REFERENCE_WIDE_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "absl/status/statusor.h"
#include "core/plugin/abi.h"
#include "core/program/reference/layout.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor.h"

namespace tfn::reference {

// How many elements a kernel widens at a time.
inline constexpr int64_t kChunk = 256;

// Returns `visit.template operator()<W>()` for the wide type of `dtype`.
template <typename Visitor>
absl::Status WithWideType(DType dtype, const Visitor& visit) {
  if (IsFloat(dtype)) return visit.template operator()<double>();
  if (IsIn(dtype, kSigned)) return visit.template operator()<int64_t>();
  if (IsPlain(dtype)) return visit.template operator()<uint64_t>();
  return Unimplemented("there is no such arithmetic on dtype ", dtype);
}

// W is the wide type of `from`.
template <typename W>
void Load(const Tensor& from, Run source, W* to, int64_t count);
// Converts to the dtype of `to` as TFN_OP_CAST does.
template <typename W>
void Store(const W* from, Tensor& to, Run target, int64_t count);

// Working space, which may be too large to get.
template <typename W>
class Scratch {
 public:
  static absl::StatusOr<Scratch> Filled(int64_t count, W value);
  static absl::StatusOr<Scratch> Widened(const Tensor& tensor);

  W* data() { return static_cast<W*>(tensor_.mutable_raw()); }
  W& operator[](int64_t index) { return data()[index]; }
  void StoreIn(Tensor& to) { Store(data(), to, {}, to.num_elements()); }

 private:
  Tensor tensor_;
};

template <typename W>
bool IsNaN(W x) {
  if constexpr (std::is_floating_point_v<W>) return std::isnan(x);
  return false;
}

// Integers wrap, which only unsigned ones may.
template <typename W>
using Wrapping = std::conditional_t<std::is_integral_v<W>, uint64_t, W>;

// The binary primitives that can also be combiners.
template <typename W>
W Combine(int64_t combiner, W x, W y) {
  const auto a = static_cast<Wrapping<W>>(x);
  const auto b = static_cast<Wrapping<W>>(y);
  if (combiner == TFN_OP_ADD) return static_cast<W>(a + b);
  if (combiner == TFN_OP_MUL) return static_cast<W>(a * b);
  if constexpr (std::is_integral_v<W>) {
    if (combiner == TFN_OP_AND) return static_cast<W>(a & b);
    if (combiner == TFN_OP_OR) return static_cast<W>(a | b);
  }
  return IsNaN(x) || (combiner == TFN_OP_MAX ? x >= y : x <= y) ? x : y;
}

// Combines numbers one by one. A sum of floats also keeps what each addition
// rounds off (Knuth's two-sum), so that float64 too is rounded about once.
template <typename W>
struct Total {
  void Add(int64_t combiner, W x) {
    const W next = Combine(combiner, rounded, x);
    if constexpr (std::is_floating_point_v<W>) {
      const W taken = next - rounded;
      if (combiner == TFN_OP_ADD && std::isfinite(taken))
        lost += (rounded - (next - taken)) + (x - taken);
    }
    rounded = next;
  }
  W value() const { return lost == 0 ? rounded : rounded + lost; }

  W rounded, lost;
};

}  // namespace tfn::reference

#endif  // CORE_PROGRAM_REFERENCE_WIDE_H_
