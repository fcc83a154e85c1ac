// Primitives that only move elements.

#include "core/program/reference/kernels.h"
#include "core/program/reference/layout.h"

namespace tfn::reference {
namespace {

// Where the elements of an index space lie in a flat tensor.
struct Placement {
  int64_t offset;
  DimsView strides;
};

void CopyBlock(DimsView shape, const Tensor& from, Placement source, Tensor& to,
               Placement target) {
  for (Rows row(shape, {source.strides, target.strides}); !row.done();
       row.Next()) {
    CopyRun(from, {source.offset + row.start(0), row.step(0)}, to,
            {target.offset + row.start(1), row.step(1)}, row.length());
  }
}

}  // namespace

absl::Status Select(const Call& call) {
  const auto strides = [&](int k) {
    return BroadcastStrides(call.in(k).shape(), call.out.rank());
  };
  const auto condition = call.in(0).elements<bool>();
  for (Rows row(call.out.shape(), {strides(0), strides(1), strides(2)});
       !row.done(); row.Next()) {
    for (int64_t i = 0; i < row.length(); ++i) {
      const int k = condition[row.start(0) + i * row.step(0)] ? 1 : 2;
      CopyRun(call.in(k), {row.start(k) + i * row.step(k)}, call.out,
              {row.position() + i}, 1);
    }
  }
  return absl::OkStatus();
}

absl::Status Reshape(const Call& call) {
  CopyRun(call.in(0), {}, call.out, {}, call.out.num_elements());
  return absl::OkStatus();
}

absl::Status Strided(const Call& call) {
  const Dims& shape = call.out.shape();
  CopyBlock(shape, call.in(0), {call.params[0], call.params.subspan(1)},
            call.out, {0, StridesOf(shape)});
  return absl::OkStatus();
}

absl::Status Concat(const Call& call) {
  const int64_t axis = call.params[0];
  const Dims strides = StridesOf(call.out.shape());
  int64_t offset = 0;
  for (const Tensor* part : call.inputs) {
    CopyBlock(part->shape(), *part, {0, StridesOf(part->shape())}, call.out,
              {offset, strides});
    offset += part->shape()[axis] * strides[axis];
  }
  return absl::OkStatus();
}

absl::Status Pad(const Call& call) {
  const Tensor& x = call.in(0);
  CopyRun(call.in(1), {0, 0}, call.out, {}, call.out.num_elements());
  Dims strides = StridesOf(call.out.shape());
  int64_t offset = 0;
  for (size_t i = 0; i < strides.size(); ++i) {
    offset += call.params[3 * i] * strides[i];
    if (x.shape()[i] > 1) strides[i] *= call.params[3 * i + 2] + 1;
  }
  CopyBlock(x.shape(), x, {0, StridesOf(x.shape())}, call.out,
            {offset, strides});
  return absl::OkStatus();
}

}  // namespace tfn::reference
