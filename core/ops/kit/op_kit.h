// All that a file of op definitions needs.

#ifndef CORE_OPS_KIT_OP_KIT_H_
#define CORE_OPS_KIT_OP_KIT_H_

// IWYU pragma: begin_exports
#include "core/compile/lower_context.h"
#include "core/graph/infer.h"
#include "core/ops/array/array.h"
#include "core/ops/kit/batch_context.h"
#include "core/ops/kit/builder.h"
#include "core/ops/kit/gradient_context.h"
#include "core/ops/math/math.h"
#include "core/runtime/runner/host_context.h"
#include "core/tensor/elements.h"
// IWYU pragma: end_exports

namespace tfn {

// At namespace scope, registers a file's ops and builders before main.
struct Registration {
  explicit Registration(void (*define)()) { define(); }
};

// float16 and bfloat16 as float32, so that a composition rounds only once.
inline Term Widen(Term x) {
  return IsFloat(x.dtype()) && SizeOf(x.dtype()) == 2
             ? prim::Cast(x, DType::kFloat32)
             : x;
}

// Lowers an op that only gives its first input the output's shape.
inline absl::Status LowerAsReshape(LowerContext& c) {
  return c.Output(prim::Reshape(c.input(0), c.output_shape()));
}

// Passes the first input on, whatever kind of value it is.
inline absl::Status LowerAsIdentity(LowerContext& c) {
  c.SetOutput(0, c.inputs()[0]);
  return absl::OkStatus();
}

// Whether an op has channels first, from its data_format.
inline absl::StatusOr<bool> ChannelsFirst(std::string_view format) {
  if (format == "NHWC" || format == "NCHW") return format == "NCHW";
  return InvalidArgument("data_format must be NHWC or NCHW, but is ", format);
}

inline Value Select(const Aux& condition, const Value& x, double y) {
  return Select(condition, x, Like(x, y));
}

// `x` as a vector. It fails at run time unless `x` has this shape, which a
// count of the elements would not show.
inline Value FlattenChecked(const Value& x, const Value& shape) {
  if (x.shape().is_known() && shape.static_value()) {
    return Reshape(EnsureShape(x, IntsOf(shape.static_value())), Dims{-1});
  }
  return Reshape(GetItem(Stack({x, Zeros(shape, x.dtype())}), IntConstant(0)),
                 Dims{-1});
}

}  // namespace tfn

#endif  // CORE_OPS_KIT_OP_KIT_H_
