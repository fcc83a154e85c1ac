// The reference kernels, one function for each family of primitives.

#ifndef CORE_PROGRAM_REFERENCE_KERNELS_H_
#define CORE_PROGRAM_REFERENCE_KERNELS_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/plugin/primitives.h"
#include "core/tensor/tensor.h"

namespace tfn::reference {

struct Call {
  tfn_op op;
  DimsView params;
  absl::Span<const Tensor* const> inputs;
  Tensor& out;

  const Tensor& in(size_t index) const { return *inputs[index]; }
  bool in_place() const { return in(0).identity() == out.identity(); }
};

absl::Status Unary(const Call& call);
absl::Status Binary(const Call& call);

absl::Status Reduce(const Call& call);
absl::Status ArgReduce(const Call& call);
absl::Status Scan(const Call& call);
absl::Status ArgSort(const Call& call);

absl::Status Select(const Call& call);
absl::Status Reshape(const Call& call);
absl::Status Strided(const Call& call);
absl::Status Concat(const Call& call);
absl::Status Pad(const Call& call);

absl::Status Gather(const Call& call);
absl::Status Scatter(const Call& call);

absl::Status Iota(const Call& call);
absl::Status RandomBits(const Call& call);

absl::Status MatMul(const Call& call);
absl::Status Convolution(const Call& call);  // And its gradients.
absl::Status Pool(const Call& call);         // And their gradients.
absl::Status List(const Call& call);

}  // namespace tfn::reference

#endif  // CORE_PROGRAM_REFERENCE_KERNELS_H_
