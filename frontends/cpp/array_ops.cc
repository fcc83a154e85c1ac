#include "tracefn/array_ops.h"

#include "frontends/cpp/bridge.h"

namespace tracefn {

using internal::Bridge;
using internal::Call;
using internal::CallMany;

Tensor identity(const Operand& x) { return Call("identity", {x}); }
Tensor stop_gradient(const Operand& x) { return Call("stop_gradient", {x}); }
Tensor ensure_shape(const Operand& x, const Shape& shape) {
  return Call("ensure_shape", {x, shape});
}
Tensor shape(const Operand& x, DType out_type) {
  return Call("shape", {x, out_type});
}
Tensor size(const Operand& x, DType out_type) {
  return Call("size", {x, out_type});
}
Tensor rank(const Operand& x) { return Call("rank", {x}); }
Tensor fill(const Operand& shape, const Operand& value) {
  return Call("fill", {shape, value});
}
Tensor zeros(const Operand& shape, DType dtype) {
  return Call("zeros", {shape, dtype});
}
Tensor ones(const Operand& shape, DType dtype) {
  return Call("ones", {shape, dtype});
}
Tensor zeros_like(const Operand& x, std::optional<DType> dtype) {
  return Call("zeros_like", {x, dtype});
}
Tensor ones_like(const Operand& x, std::optional<DType> dtype) {
  return Call("ones_like", {x, dtype});
}
Tensor range(const Operand& limit) {
  return range(Operand(0, Bridge::HereOf(limit)), limit);
}
Tensor range(const Operand& start, const Operand& limit, const Operand& delta,
             std::optional<DType> dtype) {
  return Call("range", {start, limit, delta, dtype});
}
Tensor one_hot(const Operand& indices, const Operand& depth,
               const Operand& on_value, const Operand& off_value,
               int64_t axis) {
  return Call("one_hot", {indices, depth, on_value, off_value, axis});
}
Tensor reshape(const Operand& x, const Operand& shape) {
  return Call("reshape", {x, shape});
}
Tensor expand_dims(const Operand& x, const Operand& axis) {
  return Call("expand_dims", {x, axis});
}
Tensor squeeze(const Operand& x, const Operand& axes) {
  return Call("squeeze", {x, axes});
}
Tensor transpose(const Operand& x, const Operand& permutation) {
  return Call("transpose", {x, permutation});
}
Tensor broadcast_to(const Operand& x, const Operand& shape) {
  return Call("broadcast_to", {x, shape});
}
Tensor tile(const Operand& x, const Operand& multiples) {
  return Call("tile", {x, multiples});
}
Tensor reverse(const Operand& x, const Operand& axes) {
  return Call("reverse", {x, axes});
}
Tensor pad(const Operand& x, const Operand& paddings,
           const Operand& constant_values) {
  return Call("pad", {x, paddings, constant_values});
}
Tensor concat(const Operands& values, const Operand& axis) {
  return Call("concat", {values, axis});
}
Tensor stack(const Operands& values, int64_t axis) {
  return Call("stack", {values, axis});
}
std::vector<Tensor> unstack(const Operand& x, std::optional<int64_t> num,
                            int64_t axis) {
  return CallMany("unstack", {x, num, axis});
}
std::vector<Tensor> split(const Operand& x, int64_t num, const Operand& axis) {
  return CallMany("split", {x, num, axis});
}
std::vector<Tensor> split_sizes(const Operand& x, const Operand& sizes,
                                const Operand& axis,
                                std::optional<int64_t> num) {
  return CallMany("split_sizes", {x, sizes, axis, num});
}
Tensor slice(const Operand& x, const Operand& begin, const Operand& size) {
  return Call("slice", {x, begin, size});
}
Tensor strided_slice(const Operand& x, const Operand& begin, const Operand& end,
                     const Operand& strides, int64_t begin_mask,
                     int64_t end_mask, int64_t ellipsis_mask,
                     int64_t new_axis_mask, int64_t shrink_axis_mask) {
  return Call("strided_slice",
              {x, begin, end, strides, begin_mask, end_mask, ellipsis_mask,
               new_axis_mask, shrink_axis_mask});
}
Tensor gather(const Operand& x, const Operand& indices, const Operand& axis,
              int64_t batch_dims) {
  return Call("gather",
              {x, indices, Bridge::IsNone(axis) ? Operand(batch_dims) : axis,
               batch_dims});
}
Tensor gather_nd(const Operand& x, const Operand& indices, int64_t batch_dims) {
  return Call("gather_nd", {x, indices, batch_dims});
}
Tensor scatter_nd(const Operand& indices, const Operand& updates,
                  const Operand& shape) {
  return Call("scatter_nd", {indices, updates, shape});
}
Tensor tensor_scatter_nd_update(const Operand& x, const Operand& indices,
                                const Operand& updates) {
  return Call("tensor_scatter_nd_update", {x, indices, updates});
}
Tensor tensor_scatter_nd_add(const Operand& x, const Operand& indices,
                             const Operand& updates) {
  return Call("tensor_scatter_nd_add", {x, indices, updates});
}
Tensor unsorted_segment_sum(const Operand& data, const Operand& segment_ids,
                            const Operand& num_segments) {
  return Call("unsorted_segment_sum", {data, segment_ids, num_segments});
}
Tensor where(const Operand& condition) { return Call("where", {condition}); }
Tensor boolean_mask(const Operand& x, const Operand& mask, int64_t axis) {
  return Call("boolean_mask", {x, mask, axis});
}
Tensor linspace(const Operand& start, const Operand& stop, const Operand& num,
                int64_t axis) {
  return Call("linspace", {start, stop, num, axis});
}
Tensor eye(const Operand& num_rows, const Operand& num_columns,
           const Operand& batch_shape, DType dtype) {
  return Call("eye", {num_rows, num_columns, batch_shape, dtype});
}
std::vector<Tensor> meshgrid(const Operands& vectors,
                             std::string_view indexing) {
  return CallMany("meshgrid", {vectors, indexing});
}
Tensor sequence_mask(const Operand& lengths, const Operand& maxlen,
                     DType dtype) {
  return Call("sequence_mask", {lengths, maxlen, dtype});
}
Tensor mirror_pad(const Operand& x, const Operand& paddings,
                  std::string_view mode) {
  return Call("mirror_pad", {x, paddings, mode});
}
Tensor repeat(const Operand& x, const Operand& repeats,
              std::optional<int64_t> axis) {
  return Call("repeat", {x, repeats, axis});
}
Tensor roll(const Operand& x, const Operand& shift, const Operand& axis) {
  return Call("roll", {x, shift, axis});
}
Tensor reverse_sequence(const Operand& x, const Operand& seq_lengths,
                        int64_t seq_axis, int64_t batch_axis) {
  return Call("reverse_sequence", {x, seq_lengths, seq_axis, batch_axis});
}
Tensor space_to_batch(const Operand& x, const Operand& block_shape,
                      const Operand& paddings) {
  return Call("space_to_batch", {x, block_shape, paddings});
}
Tensor batch_to_space(const Operand& x, const Operand& block_shape,
                      const Operand& crops) {
  return Call("batch_to_space", {x, block_shape, crops});
}
Tensor unsorted_segment_max(const Operand& data, const Operand& segment_ids,
                            const Operand& num_segments) {
  return Call("unsorted_segment_max", {data, segment_ids, num_segments});
}
Tensor segment_sum(const Operand& data, const Operand& segment_ids) {
  return Call("segment_sum", {data, segment_ids});
}
Tensor bincount(const Operand& x, const Operand& weights,
                const Operand& minlength, const Operand& maxlength, DType dtype,
                std::optional<int64_t> axis, bool binary_output) {
  return Call("bincount",
              {x, weights, minlength, maxlength, dtype, axis, binary_output});
}
std::vector<Tensor> dynamic_partition(const Operand& data,
                                      const Operand& partitions,
                                      int64_t num_partitions) {
  return CallMany("dynamic_partition", {data, partitions, num_partitions});
}
Tensor dynamic_stitch(const Operands& indices, const Operands& data) {
  return Call("dynamic_stitch", {indices, data});
}

}  // namespace tracefn
