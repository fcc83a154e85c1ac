#include "core/autodiff/jacobian.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/autodiff/backprop.h"
#include "core/autodiff/forward.h"
#include "core/batching/vectorized_map.h"
#include "core/ops/array/array.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/batch_context.h"
#include "core/ops/list/tensor_array.h"
#include "core/ops/math/math.h"
#include "core/tensor/elements.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

// Element `index` of `count` is 1, and the others 0.
Value UnitVector(const Value& index, const Value& count, DType dtype) {
  return OneHot(index, count, Constant(dtype, 1), Constant(dtype, 0), -1);
}

// Stacks what `pass` gives for each index below `count`, for `at_once` of them
// at a time. `specs` are those of its results.
absl::StatusOr<Values> MapInChunks(MapBody pass, const Value& count,
                                   int64_t at_once,
                                   std::vector<TensorSpec> specs) {
  const Tensor known = count.static_value();
  if (at_once >= (known ? IntAt(known, 0) : kAllAtOnce))
    return VectorizedMap(pass, {Range(0, count, 1)});
  // The last chunk is filled up with the last index, so all have one shape.
  const Value size = IntConstant(at_once);
  const Value starts = Range(0, count, size);
  const auto chunk = [&](ValueSpan start) {
    return VectorizedMap(pass,
                         {Minimum(start[0] + Range(0, size, 1), count - 1)});
  };
  for (TensorSpec& spec : specs) spec.shape = StackedShape(at_once, spec.shape);
  TFN_ASSIGN_OR_RETURN(Values chunks, MapFn(chunk, {starts}, specs));
  for (Value& each : chunks)
    each = GetItem(MergeRows(each), {Subscript{.stop = count}});
  return chunks;
}

// For each source, null or the stacked gradients from `count` seeds. Each seed
// has a 1 at its index and zeros elsewhere, and gets its shape from `arrange`.
absl::StatusOr<Values> StackGradients(
    DType dtype, ValueSpan sources, const Value& count,
    absl::FunctionRef<Value(const Value&)> arrange, Pullback pullback,
    int64_t at_once) {
  if (!IsInexact(dtype))
    return TypeError("a Jacobian needs a target of floats, but got ", dtype);
  std::vector<TensorSpec> specs;
  for (const Value& source : sources)
    specs.push_back(GradientSpec(source.spec()));
  std::vector<bool> is_connected(sources.size(), true);
  bool is_traceable = true;
  const auto pass = [&](ValueSpan index) -> absl::StatusOr<Values> {
    absl::StatusOr<Values> gradients =
        pullback(arrange(UnitVector(index[0], count, dtype)));
    is_traceable = gradients.ok() || absl::IsCancelled(gradients.status());
    TFN_RETURN_IF_ERROR(gradients.status());
    for (size_t i = 0; i < sources.size(); ++i) {
      Value& gradient = (*gradients)[i];
      is_connected[i] = !gradient.is_null();
      if (!is_connected[i])
        gradient = Zeros(ShapeOf(sources[i]), specs[i].dtype);
    }
    return gradients;
  };
  const auto in_turn = [&] { return MapFn(pass, {Range(0, count, 1)}, specs); };
  absl::StatusOr<Values> stacked =
      at_once == 1 ? in_turn() : MapInChunks(pass, count, at_once, specs);
  // A custom gradient of eager code may need the values that it is given.
  if (!is_traceable && at_once > 1 && Trace::Current() == nullptr)
    stacked = in_turn();
  TFN_RETURN_IF_ERROR(stacked.status());
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!is_connected[i]) (*stacked)[i] = Value();
  }
  return stacked;
}

// The derivative of `target` along a tangent of `source`. An error if there is
// none, or if it passes through what has a backward pass of its own.
Value PushForward(const Record& record, const Value& source,
                  const Value& tangent, const Value& target) {
  const auto is_plain = [](const Value& x) {
    return !IsComplex(x.dtype()) && x.dtype() != DType::kVariant;
  };
  const Value refusal = Unimplemented("it needs a backward pass");
  absl::flat_hash_map<Value::Identity, Value> tangents = {
      {source.identity(), tangent}};
  for (const auto& entry : record.entries()) {
    if (tangents.contains(target.identity())) break;
    Values given;
    for (const Value& input : entry->inputs) {
      const auto found = tangents.find(input.identity());
      given.push_back(found == tangents.end() ? Value() : found->second);
    }
    if (!entry->opaque && std::ranges::all_of(given, &Value::is_null)) continue;
    const OriginScope origin(entry->source);
    std::optional<DeviceScope> device;
    if (entry->device != nullptr) device.emplace(entry->device);
    const Values results =
        entry->rule || !std::ranges::all_of(entry->outputs, is_plain)
            ? Values(entry->outputs.size(), refusal)
            : OutputTangents(*entry->op, entry->attrs, entry->inputs,
                             entry->outputs, given)
                  .value_or(Values(entry->outputs.size(), refusal));
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].is_null())
        tangents.try_emplace(entry->outputs[i].identity(), results[i]);
    }
  }
  const auto found = tangents.find(target.identity());
  return found == tangents.end() ? refusal : found->second;
}

}  // namespace

std::optional<Values> ForwardJacobianOf(const Value& target, ValueSpan sources,
                                        const Record& record, int64_t at_once) {
  const int64_t size = target.shape().num_elements();
  int64_t total = 0;
  for (const Value& source : sources) {
    const TensorSpec spec = GradientSpec(source.spec());
    if (!IsFloat(spec.dtype) || spec.dtype != target.dtype() ||
        !spec.shape.is_known() || !record.Tracks(source)) {
      return std::nullopt;
    }
    total += spec.shape.num_elements();
  }
  if (at_once == 1 || 2 * total > size) return std::nullopt;
  Values jacobians;
  for (const Value& source : sources) {
    const Dims sizes = source.shape().dims();
    const Value count = IntConstant(NumElements(sizes));
    const auto pass = [&](ValueSpan index) -> absl::StatusOr<Values> {
      const Value unit = UnitVector(index[0], count, target.dtype());
      const Value slopes =
          PushForward(record, source, Reshape(unit, sizes), target);
      return Values{Reshape(slopes, Dims{size})};
    };
    const absl::StatusOr<Values> columns =
        MapInChunks(pass, count, at_once, {{target.dtype(), Dims{size}}});
    if (absl::IsCancelled(columns.status())) return Values{columns.status()};
    if (!columns.ok()) return std::nullopt;
    jacobians.push_back(Reshape(Transpose((*columns)[0]),
                                Joined({target.shape().dims(), sizes})));
  }
  return jacobians;
}

absl::StatusOr<Values> JacobianOf(const Value& target, ValueSpan sources,
                                  Pullback pullback, int64_t at_once) {
  const Value shape = Shape(target);
  const auto arrange = [&](const Value& seed) { return Reshape(seed, shape); };
  TFN_ASSIGN_OR_RETURN(Values stacked,
                       StackGradients(target.dtype(), sources, Size(target),
                                      arrange, pullback, at_once));
  for (size_t i = 0; i < stacked.size(); ++i) {
    if (!stacked[i].is_null())
      stacked[i] = Reshape(stacked[i], Concat({shape, ShapeOf(sources[i])}, 0));
  }
  TFN_RETURN_IF_ERROR(StatusOf(stacked));
  return stacked;
}

absl::Status CheckBatchJacobian(const Value& target, const Value& source) {
  const PartialShape y = target.shape();
  const PartialShape x = source.shape();
  if ((y.has_rank() && y.rank() < 2) || (x.has_rank() && x.rank() < 2) ||
      (y.dim(0) != kUnknown && x.dim(0) != kUnknown && y.dim(0) != x.dim(0))) {
    return ValueError(
        "a batch Jacobian needs a target and a source of rank 2 or more with "
        "the same first size, but got ",
        y, " and ", x);
  }
  return absl::OkStatus();
}

Value BatchJacobianOf(const Value& target, const Value& source,
                      Pullback pullback, int64_t at_once) {
  const Value shape = Shape(target);
  const Value count = ReduceProd(From(shape, 1));
  const auto arrange = [&](const Value& seed) {
    return BroadcastTo(Reshape(seed, From(shape, 1)), shape);
  };
  TFN_ASSIGN_OR_RETURN(const Values stacked,
                       StackGradients(target.dtype(), {source}, count, arrange,
                                      pullback, at_once));
  if (stacked[0].is_null()) return {};
  return Reshape(SwapAxes(stacked[0], 0, 1),
                 Concat({shape, From(ShapeOf(source), 1)}, 0));
}

}  // namespace tfn
