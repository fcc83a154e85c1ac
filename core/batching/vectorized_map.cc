#include "core/batching/vectorized_map.h"

#include <algorithm>
#include <utility>

#include "core/batching/batcher.h"
#include "core/batching/graph_cache.h"
#include "core/ops/array/array.h"
#include "core/ops/kit/axes.h"
#include "core/ops/math/math.h"
#include "core/trace/control_flow.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

using Body = absl::FunctionRef<absl::StatusOr<Values>(ValueSpan row)>;

int64_t FirstSize(const Value& x) { return x.shape().dim(0); }

absl::Status CheckElements(ValueSpan elements) {
  TFN_RETURN_IF_ERROR(StatusOf(elements));
  if (elements.empty()) return ValueError("there is no tensor to map over");
  int64_t rows = 1;
  for (const Value& element : elements) {
    if (!IsIn(element.dtype(), kData) || element.rank() == 0) {
      return ValueError("a tensor to map over needs a first axis, but is ",
                        element.spec().ToString());
    }
    const int64_t size = FirstSize(element);
    if (size == kUnknown || size == 1) continue;
    if (rows != 1 && rows != size) {
      return ValueError("the tensors to map over differ in length: ", rows,
                        " and ", size);
    }
    rows = size;
  }
  return absl::OkStatus();
}

absl::StatusOr<Closure> TraceOneRow(Body body, ValueSpan elements) {
  Trace trace("one_row");
  Values row;
  for (const Value& element : elements) {
    TensorSpec spec = element.spec();
    if (spec.shape.has_rank())
      spec.shape = PartialShape(DimsView(spec.shape.dims()).subspan(1));
    row.push_back(trace.AddArgument(spec, "row"));
  }
  const Trace::Scope scope(&trace);
  TFN_ASSIGN_OR_RETURN(const Values results, body(row));
  TFN_RETURN_IF_ERROR(StatusOf(results));
  for (const Value& result : results) {
    if (IsIn(result.dtype(), kData)) continue;
    return TypeError("a mapped function must give tensors, but gives ",
                     result.spec().ToString());
  }
  return trace.Finish(results);
}

// The size that the first sizes of the elements broadcast to.
Value CountRows(ValueSpan elements) {
  Value rows;
  for (const Value& element : elements) {
    const int64_t size = FirstSize(element);
    if (size == 1) continue;
    const Value own = SizeAlong(element, 0);
    if (size != kUnknown) return own;
    rows = rows.is_null() ? own : Select(Equal(own, Like(own, 1)), rows, own);
  }
  return rows.is_null() ? IntConstant(1) : rows;
}

// The first `count` of the inputs are the elements, and the rest are shared.
MappedValues AsMapped(ValueSpan inputs, size_t count, const Value& rows) {
  const auto is_longer = [](const Value& x) { return FirstSize(x) != 1; };
  const int64_t longer = std::ranges::count_if(inputs.first(count), is_longer);
  MappedValues mapped;
  for (const Value& x : inputs) {
    if (mapped.size() >= count) {
      mapped.push_back({x});
    } else if (longer > 0 && !is_longer(x)) {
      mapped.push_back({Squeeze(x, {0})});
    } else if (longer > 1 && FirstSize(x) == kUnknown) {
      Value all = BroadcastTo(x, Concat({Stack({rows}), From(Shape(x), 1)}, 0));
      mapped.push_back({EnsureShape(all, x.shape()), {true}});
    } else {
      mapped.push_back({x, {true}});
    }
  }
  return mapped;
}

// A graph that takes the `inputs` of all rows, and gives what `compute` does.
absl::StatusOr<Closure> TraceAllRows(
    ValueSpan inputs, size_t count,
    absl::FunctionRef<absl::StatusOr<Values>(const Value& rows,
                                             const MappedValues& inputs)>
        compute) {
  Trace trace("vectorized_map");
  Values arguments;
  for (const Value& input : inputs) {
    // The graph of an eager call serves later ones, which have other values.
    arguments.push_back(trace.AddKnownArgument(
        input.is_symbolic() ? input.info() : ValueInfo{input.spec()}));
    // A list is captured instead, so that BatchedList sees where it is from.
    if (input.spec().is_list()) arguments.back() = input;
  }
  const Trace::Scope scope(&trace);
  const Value rows = CountRows(ValueSpan(arguments).first(count));
  TFN_ASSIGN_OR_RETURN(const Values results,
                       compute(rows, AsMapped(arguments, count, rows)));
  TFN_RETURN_IF_ERROR(StatusOf(results));
  return trace.Finish(results);
}

absl::StatusOr<Closure> Vectorize(const GraphPtr& row, ValueSpan inputs,
                                  size_t count, Fallbacks& fallbacks) {
  const auto at_once = [&](const Value& rows,
                           const MappedValues& all) -> absl::StatusOr<Values> {
    const Batcher batcher(*row, rows, fallbacks);
    TFN_ASSIGN_OR_RETURN(const MappedValues given, batcher.Run(*row, all));
    Values results;
    for (const Mapped& each : given) results.push_back(batcher.Batched(each));
    return results;
  };
  absl::StatusOr<Closure> batched = TraceAllRows(inputs, count, at_once);
  if (fallbacks.whole.empty()) return batched;

  std::vector<TensorSpec> specs;
  for (const Edge output : row->outputs()) specs.push_back(row->info(output));
  const auto in_turn = [&](const Value& rows, const MappedValues& all) {
    return LoopOverRows(all, Range(0, rows, 1), specs, [&](ValueSpan each) {
      return CallClosure({row}, each);
    });
  };
  return TraceAllRows(inputs, count, in_turn);
}

absl::Status Report(const Fallbacks& fallbacks, const MapOptions& options) {
  std::vector<std::string> loops;
  if (!fallbacks.whole.empty()) {
    loops.push_back(absl::StrCat(
        fallbacks.whole, ", so the whole function runs for one row at a time"));
  } else {
    for (const std::string& op : fallbacks.ops)
      loops.push_back(absl::StrCat(op, ", so it runs for one row at a time"));
  }
  if (!options.may_loop && !loops.empty())
    return ValueError(loops[0], ". Set fallback_to_while_loop to allow that.");
  if (options.loops != nullptr) *options.loops = std::move(loops);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Values> VectorizedMap(Body body, ValueSpan elements,
                                     const MapOptions& options) {
  TFN_RETURN_IF_ERROR(Prefixed(OriginScope::CurrentSource().ToString(),
                               CheckElements(elements)));
  TFN_ASSIGN_OR_RETURN(const Closure row, TraceOneRow(body, elements));
  Values inputs(elements.begin(), elements.end());
  inputs.insert(inputs.end(), row.captures.begin(), row.captures.end());
  Fallbacks fallbacks;
  TFN_ASSIGN_OR_RETURN(
      Closure all, Vectorize(row.graph, inputs, elements.size(), fallbacks));
  TFN_RETURN_IF_ERROR(Report(fallbacks, options));
  if (Trace::Current() == nullptr) all.graph = ReuseGraph(std::move(all.graph));
  return CallClosure(all, inputs);
}

}  // namespace tfn
