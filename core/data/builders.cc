#include "core/data/builders.h"

#include <cmath>
#include <string>
#include <utility>

#include "core/data/kit.h"
#include "core/trace/control_flow.h"

namespace tfn::data {
namespace {

Value Int64(int64_t value) { return Constant(Tensor::Scalar(value)); }

// Any other dtype is left for the op to refuse.
Value AsInt64(const Value& x) {
  if (!IsInteger(x.dtype()) || x.dtype() == DType::kInt64) return x;
  const Tensor known = x.static_value();
  return known && known.rank() == 0 ? Int64(IntAt(known, 0))
                                    : Cast(x, DType::kInt64);
}

Values Joined(ValueSpan first, ValueSpan second) {
  Values all(first.begin(), first.end());
  all.insert(all.end(), second.begin(), second.end());
  return all;
}

Values IfGiven(const Value& x) { return x.is_null() ? Values() : Values{x}; }

Value ApplyWith(std::string_view op, ValueSpan inputs,
                const Closure& function) {
  return Apply(op, Joined(inputs, function.captures), {{"f", function.graph}});
}

absl::StatusOr<Closure> Traced(
    std::string name, absl::Span<const TensorSpec> specs,
    absl::FunctionRef<absl::StatusOr<Values>(ValueSpan)> body) {
  Trace trace(std::move(name));
  Values arguments;
  for (const TensorSpec& spec : specs)
    arguments.push_back(trace.AddArgument(spec));
  const Trace::Scope scope(&trace);
  TFN_ASSIGN_OR_RETURN(const Values results, body(arguments));
  TFN_RETURN_IF_ERROR(StatusOf(results));
  return trace.Finish(results);
}

// Drops the datasets whose weight is 0. No choice would find their end.
absl::Status KeepWeighted(const Tensor& known, Values& datasets,
                          Value& weights) {
  Values kept;
  Dims places;
  for (int64_t i = 0; i < known.num_elements(); ++i) {
    const double weight = DoubleAt(known, i);
    if (!std::isfinite(weight) || weight < 0)
      return ValueError("a weight must be finite and not negative, but is ",
                        weight);
    if (weight == 0) continue;
    kept.push_back(datasets[i]);
    places.push_back(i);
  }
  if (kept.empty()) kept = {TakeDataset(datasets[0], Int64(0))};
  if (kept.size() < datasets.size()) weights = Gather(weights, places, 0);
  datasets = std::move(kept);
  return absl::OkStatus();
}

}  // namespace

Value ListDataset(ValueSpan tensors, int64_t count) {
  return Apply("ListDataset", tensors, {{"count", count}});
}

Value TensorSliceDataset(ValueSpan tensors) {
  return Apply("TensorSliceDataset", tensors);
}

Value RangeDataset(const Value& start, const Value& stop, const Value& step,
                   DType dtype) {
  return Apply("RangeDataset", {AsInt64(start), AsInt64(stop), AsInt64(step)},
               {{"dtype", dtype}});
}

Value RandomDataset(const Value& seed, bool rerandomize) {
  return Apply("RandomDataset", IfGiven(seed),
               {{"rerandomize_each_iteration", rerandomize}});
}

Value ZipDataset(ValueSpan datasets) { return Apply("ZipDataset", datasets); }

Value ConcatenateDataset(const Value& first, const Value& second) {
  return Apply("ConcatenateDataset", {first, second});
}

Value ChooseFromDatasets(ValueSpan datasets, const Value& choices,
                         bool stop_on_empty) {
  return Apply("DirectedInterleaveDataset", Joined({choices}, datasets),
               {{"stop_on_empty_dataset", stop_on_empty}});
}

Value SampleFromDatasets(ValueSpan datasets, const Value& weights,
                         const Value& seed, bool stop_on_empty,
                         bool rerandomize) {
  TFN_RETURN_IF_ERROR(weights.status());
  if (datasets.empty()) return ValueError("there is no dataset to sample from");
  Values inputs(datasets.begin(), datasets.end());
  const PartialShape each = Dims{std::ssize(datasets)};
  const bool vary = weights.dtype() == DType::kVariant;
  Value fixed =
      weights.is_null() ? Ones(each.dims(), DType::kFloat32) : weights;
  if (!vary) {
    if (!IsFloat(fixed.dtype()) || !fixed.shape().Intersect(each)) {
      return ValueError("there must be a float weight for each of the ",
                        datasets.size(), " datasets, but `weights` is ",
                        fixed.spec().ToString());
    }
    if (const Tensor known = fixed.static_value())
      TFN_RETURN_IF_ERROR(KeepWeighted(known, inputs, fixed));
    if (inputs.size() == 1) return inputs[0];
  }
  Value draws = BatchDataset(RandomDataset(seed, rerandomize), Int64(2),
                             Constant(Tensor::Scalar(true)));
  std::vector<TensorSpec> specs = {{DType::kInt64, Dims{2}}};
  if (vary) {
    draws = ZipDataset({draws, weights});
    specs.push_back({DType::kFloat32});
  }
  TFN_ASSIGN_OR_RETURN(
      const Closure choose, Traced("choose", specs, [&](ValueSpan x) {
        const Value logits =
            Reshape(Log(vary ? x[1] : fixed), Dims{1, std::ssize(inputs)});
        return Values{Reshape(
            Apply("StatelessMultinomial", {logits, IntConstant(1), x[0]}),
            Dims{})};
      }));
  return ChooseFromDatasets(inputs, MapDataset(draws, choose), stop_on_empty);
}

Value TakeDataset(const Value& input, const Value& count) {
  return Apply("TakeDataset", {input, AsInt64(count)});
}

Value SkipDataset(const Value& input, const Value& count) {
  return Apply("SkipDataset", {input, AsInt64(count)});
}

Value RepeatDataset(const Value& input, const Value& count) {
  return Apply("RepeatDataset", {input, AsInt64(count)});
}

Value ShardDataset(const Value& input, const Value& shards,
                   const Value& index) {
  return Apply("ShardDataset", {input, AsInt64(shards), AsInt64(index)});
}

Value EnumerateDataset(const Value& input, const Value& start) {
  return ZipDataset({RangeDataset(start, Int64(kMaxCount), Int64(1)), input});
}

Value ShuffleDataset(const Value& input, const Value& buffer_size,
                     const Value& seed, bool reshuffle) {
  return Apply("ShuffleDataset",
               Joined({input, AsInt64(buffer_size)}, IfGiven(seed)),
               {{"reshuffle_each_iteration", reshuffle}});
}

Value UniqueDataset(const Value& input) {
  return Apply("UniqueDataset", {input});
}

Value IgnoreErrorsDataset(const Value& input, bool log_warning) {
  return Apply("IgnoreErrorsDataset", {input}, {{"log_warning", log_warning}});
}

Value AssertCardinalityDataset(const Value& input, const Value& cardinality) {
  return Apply("AssertCardinalityDataset", {input, AsInt64(cardinality)});
}

Value CacheDataset(const Value& input, const Value& filename) {
  const Tensor known = filename.static_value();
  if (filename.is_null() ||
      (known && SameBits(known, Tensor::Scalar(std::string()))))
    return Apply("MemoryCacheDataset", {input});
  return Apply("CacheDataset", {input, filename});
}

Value PrefetchDataset(const Value& input, const Value& buffer_size) {
  return Apply("PrefetchDataset", {input, AsInt64(buffer_size)});
}

Value BatchDataset(const Value& input, const Value& size,
                   const Value& drop_remainder) {
  return Apply("BatchDataset", {input, AsInt64(size), drop_remainder});
}

Value PaddedBatchDataset(const Value& input, const Value& size,
                         const Value& drop_remainder, ValueSpan shapes,
                         ValueSpan padding) {
  if (shapes.size() != padding.size()) {
    return ValueError("there are ", shapes.size(), " padded shapes, but ",
                      padding.size(), " padding values");
  }
  return Apply(
      "PaddedBatchDataset",
      Joined({input, AsInt64(size), drop_remainder}, Joined(shapes, padding)));
}

Value UnbatchDataset(const Value& input, int64_t rows) {
  return Apply("UnbatchDataset", {input}, {{"rows", rows}});
}

Value WindowDataset(const Value& input, const Value& size, const Value& shift,
                    const Value& stride, const Value& drop_remainder) {
  return Apply("WindowDataset", {input, AsInt64(size), AsInt64(shift),
                                 AsInt64(stride), drop_remainder});
}

Value GroupByWindowDataset(const Value& input, const Closure& key,
                           const Closure& reduce, const Closure& size) {
  if (key.graph->outputs().size() != 1 || size.graph->outputs().size() != 1 ||
      size.graph->inputs().size() != 1 + size.captures.size()) {
    return ValueError("a key and a window's size must each be one tensor");
  }
  std::vector<TensorSpec> specs;
  for (const Edge edge : key.graph->inputs())
    specs.push_back(key.graph->info(edge));
  specs.resize(specs.size() - key.captures.size());
  const auto label = [&](ValueSpan element) -> absl::StatusOr<Values> {
    TFN_ASSIGN_OR_RETURN(const Values keys, CallClosure(key, element));
    TFN_ASSIGN_OR_RETURN(const Values sizes, CallClosure(size, keys));
    return Joined({keys[0], sizes[0]}, element);
  };
  TFN_ASSIGN_OR_RETURN(const Closure labeller,
                       Traced("group_key", specs, label));
  return FlatMapDataset(
      Apply("GroupByKeyDataset", {MapDataset(input, labeller)}), reduce);
}

Value MapDataset(const Value& input, const Closure& function,
                 const Value& parallel_calls) {
  if (parallel_calls.is_null())
    return ApplyWith("MapDataset", {input}, function);
  return ApplyWith("ParallelMapDataset", {input, AsInt64(parallel_calls)},
                   function);
}

Value FilterDataset(const Value& input, const Closure& predicate) {
  return ApplyWith("FilterDataset", {input}, predicate);
}

Value TakeWhileDataset(const Value& input, const Closure& predicate) {
  return ApplyWith("TakeWhileDataset", {input}, predicate);
}

Value ScanDataset(const Value& input, ValueSpan state,
                  const Closure& function) {
  return Apply(
      "ScanDataset", Joined(Joined({input}, state), function.captures),
      {{"f", function.graph}, {"state_size", int64_t{std::ssize(state)}}});
}

Value FlatMapDataset(const Value& input, const Closure& function) {
  return ApplyWith("FlatMapDataset", {input}, function);
}

Value InterleaveDataset(const Value& input, const Closure& function,
                        const Value& cycle_length, const Value& block_length,
                        const Value& parallel_calls) {
  return ApplyWith(
      "InterleaveDataset",
      {input, AsInt64(cycle_length), AsInt64(block_length),
       parallel_calls.is_null() ? Int64(1) : AsInt64(parallel_calls)},
      function);
}

Value DatasetCardinality(const Value& dataset) {
  return Apply("DatasetCardinality", {dataset});
}

Value MakeIterator(const Value& dataset) {
  return Apply("NewIterator", {dataset});
}

Value IteratorHasNext(const Value& iterator) {
  return Apply("IteratorHasNext", {iterator});
}

absl::StatusOr<Values> IteratorGetNext(const Value& iterator,
                                       absl::Span<const TensorSpec> specs) {
  std::vector<DType> dtypes;
  std::vector<PartialShape> shapes;
  for (const TensorSpec& spec : specs) {
    dtypes.push_back(spec.dtype);
    shapes.push_back(spec.shape);
  }
  return ApplyN("IteratorGetNext", {iterator},
                {{"output_types", std::move(dtypes)},
                 {"output_shapes", std::move(shapes)}});
}

absl::StatusOr<Values> ReduceDataset(
    const Value& dataset, absl::Span<const TensorSpec> specs, ValueSpan initial,
    absl::FunctionRef<absl::StatusOr<Values>(ValueSpan state,
                                             ValueSpan element)>
        step) {
  const auto loop = [&](ValueSpan) -> absl::StatusOr<Values> {
    const Value iterator = MakeIterator(dataset);
    TFN_RETURN_IF_ERROR(iterator.status());
    return While([&](ValueSpan) { return IteratorHasNext(iterator); },
                 [&](ValueSpan state) -> absl::StatusOr<Values> {
                   TFN_ASSIGN_OR_RETURN(const Values element,
                                        IteratorGetNext(iterator, specs));
                   return step(state, element);
                 },
                 initial);
  };
  if (Trace::Current() != nullptr) return loop({});
  TFN_ASSIGN_OR_RETURN(const Closure whole, Traced("reduce", {}, loop));
  return CallClosure(whole, {});
}

}  // namespace tfn::data
