// A list of tensors that a traced loop can fill.

#ifndef TRACEFN_TENSOR_ARRAY_H_
#define TRACEFN_TENSOR_ARRAY_H_

#include <memory>

#include "tracefn/tensor.h"

namespace tfn {
class TensorArray;
}  // namespace tfn

namespace tracefn {

struct TensorArrayOptions {
  bool dynamic_size = false;  // A write beyond the end grows the array.
  bool infer_shape = true;    // All elements have the shape of the first.
  Shape element_shape = Shape::of_unknown_rank();
};

// Always go on with the array that a write returns. Writes take amortised
// constant time.
class TensorArray {
  using Here = internal::Here;

 public:
  TensorArray(DType dtype, const Operand& size,
              const TensorArrayOptions& options = {});

  DType dtype() const;
  Shape element_shape() const;

  Tensor size(Here here = Here::current()) const;
  Tensor read(const Operand& index) const;
  Tensor gather(const Operand& indices) const;
  Tensor stack(Here here = Here::current()) const;
  Tensor concat(Here here = Here::current()) const;

  [[nodiscard]] TensorArray write(const Operand& index,
                                  const Operand& value) const;
  [[nodiscard]] TensorArray scatter(const Operand& indices,
                                    const Operand& values) const;
  [[nodiscard]] TensorArray unstack(const Operand& values) const;

 private:
  friend struct internal::Bridge;

  explicit TensorArray(tfn::TensorArray array);

  std::shared_ptr<tfn::TensorArray> array_;
};

}  // namespace tracefn

#endif  // TRACEFN_TENSOR_ARRAY_H_
