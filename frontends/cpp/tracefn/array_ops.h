// Ops that make tensors and move their elements about.

#ifndef TRACEFN_ARRAY_OPS_H_
#define TRACEFN_ARRAY_OPS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "tracefn/tensor.h"

namespace tracefn {

Tensor identity(const Operand& x);
Tensor stop_gradient(const Operand& x);
Tensor ensure_shape(const Operand& x, const Shape& shape);

// As tensors, for when the function runs; Tensor::shape is what is known now.
Tensor shape(const Operand& x, DType out_type = int32);
Tensor size(const Operand& x, DType out_type = int32);
Tensor rank(const Operand& x);

Tensor fill(const Operand& shape, const Operand& value);
Tensor zeros(const Operand& shape, DType dtype = float32);
Tensor ones(const Operand& shape, DType dtype = float32);
Tensor zeros_like(const Operand& x, std::optional<DType> dtype = none);
Tensor ones_like(const Operand& x, std::optional<DType> dtype = none);
Tensor range(const Operand& limit);
Tensor range(const Operand& start, const Operand& limit,
             const Operand& delta = 1, std::optional<DType> dtype = none);
Tensor one_hot(const Operand& indices, const Operand& depth,
               const Operand& on_value = 1.f, const Operand& off_value = 0.f,
               int64_t axis = -1);

Tensor linspace(const Operand& start, const Operand& stop, const Operand& num,
                int64_t axis = 0);
Tensor eye(const Operand& num_rows, const Operand& num_columns = none,
           const Operand& batch_shape = none, DType dtype = float32);
std::vector<Tensor> meshgrid(const Operands& vectors,
                             std::string_view indexing = "xy");
Tensor sequence_mask(const Operand& lengths, const Operand& maxlen = none,
                     DType dtype = bool_);

Tensor reshape(const Operand& x, const Operand& shape);
Tensor expand_dims(const Operand& x, const Operand& axis);
// Without `axes`, removes all axes of size 1.
Tensor squeeze(const Operand& x, const Operand& axes = {});
Tensor transpose(const Operand& x, const Operand& permutation = none);
Tensor broadcast_to(const Operand& x, const Operand& shape);
Tensor tile(const Operand& x, const Operand& multiples);
Tensor reverse(const Operand& x, const Operand& axes);
Tensor pad(const Operand& x, const Operand& paddings,
           const Operand& constant_values = none);

// `mode` is "REFLECT" or "SYMMETRIC", as for tf.pad.
Tensor mirror_pad(const Operand& x, const Operand& paddings,
                  std::string_view mode);
Tensor repeat(const Operand& x, const Operand& repeats,
              std::optional<int64_t> axis = none);
Tensor roll(const Operand& x, const Operand& shift, const Operand& axis);
Tensor reverse_sequence(const Operand& x, const Operand& seq_lengths,
                        int64_t seq_axis, int64_t batch_axis = 0);
Tensor space_to_batch(const Operand& x, const Operand& block_shape,
                      const Operand& paddings);
Tensor batch_to_space(const Operand& x, const Operand& block_shape,
                      const Operand& crops);

Tensor concat(const Operands& values, const Operand& axis);
Tensor stack(const Operands& values, int64_t axis = 0);
std::vector<Tensor> unstack(const Operand& x, std::optional<int64_t> num = none,
                            int64_t axis = 0);
// Into `num` equal parts, or into parts of the given sizes.
std::vector<Tensor> split(const Operand& x, int64_t num,
                          const Operand& axis = 0);
std::vector<Tensor> split_sizes(const Operand& x, const Operand& sizes,
                                const Operand& axis = 0,
                                std::optional<int64_t> num = none);

Tensor slice(const Operand& x, const Operand& begin, const Operand& size);
Tensor strided_slice(const Operand& x, const Operand& begin, const Operand& end,
                     const Operand& strides, int64_t begin_mask = 0,
                     int64_t end_mask = 0, int64_t ellipsis_mask = 0,
                     int64_t new_axis_mask = 0, int64_t shrink_axis_mask = 0);

Tensor gather(const Operand& x, const Operand& indices,
              const Operand& axis = none, int64_t batch_dims = 0);
Tensor gather_nd(const Operand& x, const Operand& indices,
                 int64_t batch_dims = 0);
Tensor scatter_nd(const Operand& indices, const Operand& updates,
                  const Operand& shape);
Tensor tensor_scatter_nd_update(const Operand& x, const Operand& indices,
                                const Operand& updates);
Tensor tensor_scatter_nd_add(const Operand& x, const Operand& indices,
                             const Operand& updates);
Tensor unsorted_segment_sum(const Operand& data, const Operand& segment_ids,
                            const Operand& num_segments);
Tensor unsorted_segment_max(const Operand& data, const Operand& segment_ids,
                            const Operand& num_segments);
Tensor segment_sum(const Operand& data, const Operand& segment_ids);
Tensor bincount(const Operand& x, const Operand& weights = none,
                const Operand& minlength = none,
                const Operand& maxlength = none, DType dtype = int32,
                std::optional<int64_t> axis = none, bool binary_output = false);
std::vector<Tensor> dynamic_partition(const Operand& data,
                                      const Operand& partitions,
                                      int64_t num_partitions);
Tensor dynamic_stitch(const Operands& indices, const Operands& data);

// The coordinates of the elements that are not zero.
Tensor where(const Operand& condition);
Tensor boolean_mask(const Operand& x, const Operand& mask, int64_t axis = 0);

}  // namespace tracefn

#endif  // TRACEFN_ARRAY_OPS_H_
