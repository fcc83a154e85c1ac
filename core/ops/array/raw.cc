// Ops on arrays that TensorFlow has in `tf.raw_ops` or that its graph rewrites
// add, each in terms of other ops.

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/control_flow.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using C = const ExpandContext&;

Expansion NthElement(C c) {
  const Value count =
      c.attr<bool>("reverse") ? c[1] + 1 : SizeAlong(c[0], -1) - c[1];
  return GetItem(
      Apply("TopKV2", {c[0], count}),
      {{Subscript::Kind::kEllipsis}, {Subscript::Kind::kIndex, int64_t{-1}}});
}

// For each slice along the first axis, a text that only its equals share.
Value SliceKeys(const Value& x) {
  TFN_ASSIGN_OR_RETURN(const Values met,
                       ApplyN("Unique", {Reshape(x, Dims{-1})}));
  const Value rows =
      Reshape(met[1], Stack({SizeAlong(x, 0), ReduceProd(From(Shape(x), 1))}));
  return Apply("ReduceJoin", {Apply("AsString", {rows}), IntConstant(1)},
               {{"separator", ","}});
}

Expansion UniqueSlices(C c) {
  const Tensor axes = c[1].static_value();
  if (!axes || axes.num_elements() > 1)
    return InvalidArgument("axis must be a constant of at most one number");
  const int64_t axis = axes.num_elements() == 0 ? 0 : IntAt(axes, 0);
  const bool is_vector = axes.num_elements() == 0 || c[0].rank() == 1;
  TFN_ASSIGN_OR_RETURN(
      Values results,
      ApplyN(c.op().outputs.size() == 3 ? "UniqueWithCounts" : "Unique",
             {is_vector ? c[0] : SliceKeys(SwapAxes(c[0], axis, 0))},
             {{"out_idx", c.attr<DType>("out_idx")}}));
  const Value firsts =
      Apply("UnsortedSegmentMin",
            {Range(0, Size(results[1]), 1), results[1], Size(results[0])});
  results[0] = Gather(c[0], firsts, axis);
  return results;
}

// A scalar is true unless it is zero or "", and another tensor unless it is
// empty.
Expansion ToBool(C c) {
  const Value zero = IntConstant(0);
  Value has_elements = Greater(Size(c[0]), zero);
  if (c[0].rank() > 0) return has_elements;
  const Value is_set = ReduceAny(NotEqual(c[0], ZerosLike(c[0])));
  return LogicalAnd(has_elements, LogicalOr(Greater(Rank(c[0]), zero), is_set));
}

Expansion PopulationCount(C c) {
  Dims counts(256);
  for (unsigned byte = 0; byte < counts.size(); ++byte)
    counts[byte] = std::popcount(byte);
  const Value bytes = Apply("Bitcast", {c[0]}, {{"type", DType::kUInt8}});
  const Value each =
      Gather(IntsConstant(counts), Cast(bytes, DType::kInt32), 0);
  return Cast(SizeOf(c[0].dtype()) == 1 ? each : ReduceSum(each, -1),
              DType::kUInt8);
}

// Fisher and Yates's shuffle, with one draw for each swap as in TensorFlow.
Expansion Shuffle(C c) {
  if (c[0].rank() == 0) return c[0];
  const Value count = Cast(SizeAlong(c[0], 0), DType::kInt64);
  const Value places = Range(Like(count, 0), count, Like(count, 1));
  const Value bits = Apply("StatelessRandomUniformFullIntV2",
                           {Before(Shape(c[0]), 1), c[1], c[2], c[3]},
                           {{"dtype", DType::kUInt32}});
  const Value partners =
      places + FloorMod(Cast(bits, DType::kInt64), count - places);
  TFN_ASSIGN_OR_RETURN(
      const Values last,
      While([&](ValueSpan state) { return Less(state[0], count); },
            [&](ValueSpan state) -> absl::StatusOr<Values> {
              const Value pair =
                  Stack({state[0], Gather(partners, state[0], 0)});
              return Values{state[0] + 1,
                            TensorScatterNdUpdate(
                                state[1], ExpandDims(pair, -1),
                                Gather(state[1], Reverse(pair, Dims{0}), 0))};
            },
            {Like(count, 0), places}));
  return Gather(c[0], last[1], 0);
}

// Where each letter of `letters` is in `format`, which has the same ones.
Value PlacesIn(std::string_view format, std::string_view letters) {
  if (format.size() > 5 || !std::ranges::is_permutation(format, letters)) {
    return InvalidArgument("the formats ", format, " and ", letters,
                           " must be orders of the same axes, at most five");
  }
  Dims places;
  for (const char letter : letters)
    places.push_back(static_cast<int64_t>(format.find(letter)));
  return IntsConstant(places);
}

// An input that is shorter by two has only the spatial axes.
Expansion PermuteFormat(C c) {
  const auto order = [&](bool is_spatial) {
    std::string from = c.attr<std::string>("src_format");
    std::string to = c.attr<std::string>("dst_format");
    for (std::string* format : {&from, &to}) {
      std::erase_if(*format, [&](char letter) {
        return is_spatial && (letter == 'N' || letter == 'C');
      });
    }
    return PlacesIn(from, to);
  };
  const Value all = order(false);
  const Value spatial = order(true);
  const Value size = SizeAlong(c[0], 0);
  const Value is_whole = Equal(size, Size(all));
  TFN_RETURN_IF_ERROR(
      Require(LogicalOr(is_whole, Equal(size, Size(spatial))),
              "x needs an entry for each axis, or for each spatial one"));
  const Value first = Select(is_whole, IntConstant(0), Size(all));
  return Gather(
      c[0], Gather(Concat({all, spatial}, 0), Range(0, size, 1) + first, 0), 0);
}

Expansion MapFormat(C c) {
  const Value places = PlacesIn(c.attr<std::string>("dst_format"),
                                c.attr<std::string>("src_format"));
  const Value axes = FloorMod(c[0], Size(places, c[0].dtype()));
  return Cast(Gather(places, axes, 0), c[0].dtype());
}

const Registration kRegistration([] {
  for (const auto& [name, unsorted] :
       {std::pair("SegmentSumV2", "UnsortedSegmentSum"),
        {"SegmentProdV2", "UnsortedSegmentProd"},
        {"SegmentMaxV2", "UnsortedSegmentMax"},
        {"SegmentMinV2", "UnsortedSegmentMin"}}) {
    RegisterExpansion({.name = name,
                       .signature = "data: T, segment_ids: Tindices, "
                                    "num_segments: Tnumsegments -> output: T"},
                      [op = unsorted](C c) { return Apply(op, c.inputs()); });
  }
  // Tensors never change, so only the result has the new rows.
  for (const auto& [name, scatter] :
       {std::pair("InplaceUpdate", "TensorScatterUpdate"),
        {"InplaceAdd", "TensorScatterAdd"},
        {"InplaceSub", "TensorScatterSub"}}) {
    RegisterExpansion(
        {.name = name, .signature = "x: T, i: int32, v: T -> y: T"},
        [op = scatter](C c) {
          const Value rows = FloorMod(c[1], SizeAlong(c[0], 0));
          return Apply(op, {c[0], ExpandDims(rows, -1), c[2]});
        });
  }
  RegisterExpansion(
      {.name = "ScatterNdNonAliasingAdd",
       .signature = "input: T, indices: Tindices, updates: T -> output: T"},
      [](C c) { return TensorScatterNdAdd(c[0], c[1], c[2]); });
  RegisterExpansion({.name = "NthElement",
                     .signature = "input: T, n: int32 -> values: T",
                     .types = {{"T", kNumbers}},
                     .attrs = {{"reverse", false}}},
                    NthElement);
  for (const auto& [name, signature] :
       {std::pair("UniqueV2", "x: T, axis: Taxis -> y: T, idx: out_idx"),
        {"UniqueWithCountsV2",
         "x: T, axis: Taxis -> y: T, idx: out_idx, count: out_idx"}}) {
    RegisterExpansion({.name = name,
                       .signature = signature,
                       .types = {{"Taxis", kIndices}},
                       .attrs = {{"out_idx", DType::kInt32}}},
                      UniqueSlices);
  }
  RegisterExpansion({.name = "ToBool", .signature = "input: T -> output: bool"},
                    ToBool);
  RegisterExpansion({.name = "PopulationCount",
                     .signature = "x: T -> y: uint8",
                     .types = {{"T", kIntegers}}},
                    PopulationCount);
  RegisterExpansion({.name = "StatelessShuffle",
                     .signature = "value: T, key: uint64, counter: uint64, "
                                  "alg: int32 -> output: T"},
                    Shuffle);
  for (const auto& [name, expand] :
       {std::pair("DataFormatVecPermute", &PermuteFormat),
        {"DataFormatDimMap", &MapFormat}}) {
    RegisterExpansion(
        {.name = name,
         .signature = "x: T -> y: T",
         .types = {{"T", kIndices}},
         .attrs = {{"src_format", "NHWC"}, {"dst_format", "NCHW"}}},
        expand);
  }
});

}  // namespace
}  // namespace tfn
