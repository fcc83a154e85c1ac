// The primitives that move elements, or make them from nothing.

#include <initializer_list>
#include <utility>

#include "core/tensor/elements.h"
#include "tests/conformance/case.h"

namespace tfn::conformance {
namespace {

void ReshapeCases(DType dtype, const Check& check) {
  for (DType to : {dtype, DType::kUInt8}) {
    CaseBuilder c("reshape", dtype, to);
    const Term x = c.Input(dtype, {6, 5}, Data::kSpecial);
    const auto width = static_cast<int64_t>(SizeOf(dtype) / SizeOf(to));
    const Term same =
        c.builder().Emit(TFN_OP_RESHAPE, {x}, {}, {to, {10, 3 * width}});
    // By itself, a reshape is a view and never reaches a plugin.
    check(c.Finish({same, prim::Transpose(same, {1, 0})}));
  }
}

void StridedCases(DType dtype, const Check& check) {
  struct View {
    Dims from;
    Dims to;
    Dims params;
  };
  for (const View& view : std::vector<View>{
           {{7, 19}, {19, 7}, {0, 1, 19}},
           {{263, 301}, {301, 263}, {0, 1, 301}},
           {{3, 5, 7}, {7, 3, 5}, {0, 1, 35, 7}},
           {{3, 5, 17}, {5, 3, 17}, {0, 17, 85, 1}},
           {{256}, {2, 2, 2, 2, 2, 2, 2, 2}, {0, 1, 4, 16, 64, 2, 8, 32, 128}},
           {{9, 40}, {4, 35}, {42, 80, 1}},
           {{100}, {33}, {1, 3}},
           {{100}, {37}, {63, 1}},
           {{5, 21}, {5, 21}, {104, -21, -1}},
           {{6, 6}, {6}, {0, 7}},
           {{6, 6}, {6, 6}, {0, 1, 6}},
           {{40}, {30, 11}, {0, 1, 1}},
           {{}, {3, 23}, {0, 0, 0}},
           {{5}, {2, 5, 19}, {0, 0, 1, 0}},
           {{9}, {}, {8}},
           {{9}, {0, 3}, {0, 0, 0}},
           {{0}, {2, 0}, {0, 0, 0}}}) {
    CaseBuilder c("strided", dtype, ShapeText(view.to), ListText(view.params));
    const Term x = c.Input(dtype, view.from, Data::kSpecial);
    check(c.Finish({c.builder().Emit(TFN_OP_STRIDED, {x}, view.params,
                                     {dtype, view.to})}));
  }
}

void ConcatAndPadCases(DType dtype, const Check& check) {
  for (const Dims& sizes :
       {Dims{3, 18}, Dims{1, 0, 5, 1, 2}, Dims{0, 0}, Dims{999, 2001}}) {
    for (int64_t axis = 0; axis < 3; ++axis) {
      CaseBuilder c("concat", dtype, ListText(sizes), axis);
      std::vector<Term> parts;
      for (int64_t size : sizes) {
        Dims shape = {3, 2, 5};
        shape[axis] = size;
        parts.push_back(c.Input(dtype, shape, Data::kSpecial));
      }
      parts.push_back(parts[0]);
      check(c.Finish({prim::Concat(parts, axis)}));
    }
  }
  for (const auto& [shape, padding] : std::vector<std::pair<Dims, Dims>>{
           {{19}, {3, 20, 0}},
           {{4, 5}, {1, 0, 2, 0, 3, 1}},
           {{2, 5, 6, 3}, {0, 0, 0, 1, 2, 0, 2, 1, 0, 0, 0, 0}},
           {{0, 3}, {1, 1, 4, 0, 0, 0}},
           {{0, 3}, {0, 0, 0, 1, 0, 0}},
           {{1, 1}, {0, 1, 9, 1, 0, 9}},
           {{211, 223}, {1, 1, 0, 1, 1, 0}}}) {
    CaseBuilder c("pad", dtype, ShapeText(shape), ListText(padding));
    const Term x = c.Input(dtype, shape, Data::kSpecial);
    check(c.Finish({prim::Pad(x, c.Input(dtype, {}), padding)}));
  }
}

struct Indexing {
  Dims x;
  int64_t picks;
  DType index_dtype;
  int64_t bad_index = 0;  // If not 0, the last index.
};

Term Indices(CaseBuilder& c, const Indexing& sample) {
  const int64_t depth = std::ssize(sample.x) - 3;
  const Dims shape = {sample.x[0], sample.picks, depth};
  Dims indices(NumElements(shape));
  for (size_t i = 0; i < indices.size(); ++i) {
    indices[i] = c.Below(sample.x[2 + i % depth]);
  }
  if (sample.bad_index != 0) indices.back() = sample.bad_index;
  return c.Input(TensorOfInts(sample.index_dtype, shape, indices));
}

void IndexingCases(DType dtype, const Check& check) {
  using enum DType;
  for (const Indexing& sample :
       std::vector<Indexing>{{{1, 1, 9, 1}, 23, kInt32},
                             {{1, 1, 5, 37}, 8, kInt64},
                             {{2, 3, 4, 4, 5}, 6, kInt32},
                             {{1, 4, 7, 3}, 1, kInt32},
                             {{2, 2, 3}, 2, kInt64},
                             {{1, 2, 5, 3}, 0, kInt32},
                             {{1, 2, 5, 0}, 3, kInt32},
                             {{1, 1, 50, 67}, 1001, kInt32},
                             {{1, 1, 5, 3}, 4, kInt32, 5},
                             {{2, 2, 9, 4, 1}, 4, kInt32, 4},
                             {{1, 1, 5, 3}, 1, kInt32, -1},
                             {{1, 1, 5, 0}, 2, kInt32, 5},
                             {{1, 1, 5, 3}, 4, kInt64, int64_t{1} << 32}}) {
    // -1 stands for GATHER.
    for (tfn_op combiner : std::initializer_list<tfn_op>{
             -1, 0, TFN_OP_ADD, TFN_OP_MUL, TFN_OP_MAX, TFN_OP_MIN}) {
      if (combiner > 0 && dtype == kBool) continue;
      CaseBuilder c(combiner < 0 ? "gather" : "scatter",
                    combiner > 0 ? sdk::OpName(combiner) : "none", dtype,
                    ShapeText(sample.x), sample.picks, sample.bad_index);
      // Sums of 16-bit floats are exact, however they are accumulated.
      const bool sums = combiner == TFN_OP_ADD && IsFloat(dtype);
      const Data plain =
          sums && SizeOf(dtype) == 2 ? Data::kSmall : Data::kSprinkled;
      const Term x = c.Input(dtype, sample.x, plain);
      const Term indices = Indices(c, sample);
      const Dims slices = {x.dim(0), x.dim(1), sample.picks, x.dim(-1)};
      const Data data = combiner == TFN_OP_MUL ? Data::kFactors : plain;
      const Term result = combiner < 0
                              ? prim::Gather(x, indices)
                              : prim::Scatter(combiner, x, indices,
                                              c.Input(dtype, slices, data));
      const Tolerance tolerance =
          sums ? SumOf(sample.picks)
          : combiner == TFN_OP_MAX || combiner == TFN_OP_MIN ? kEitherZero
                                                             : kExact;
      check(sample.bad_index != 0 ? c.FinishFailing({result})
                                  : c.Finish({result}, tolerance));
    }
  }
}

void SequenceCases(int64_t size, const Check& check) {
  for (DType dtype : DTypesIn(kIndices)) {
    CaseBuilder c("iota", dtype, size);
    check(c.Finish({prim::Iota(c.builder(), dtype, size)}));
  }
  for (const Dims& counter : {Dims{7, 8, 9, 10}, Dims{-2, -1, -1, 5}}) {
    CaseBuilder c("random_bits", size, ListText(counter));
    const Term key = c.Input(DType::kUInt32, {2});
    const Term start = c.Input(TensorOfInts(DType::kUInt32, {4}, counter));
    check(c.Finish({c.builder().Emit(TFN_OP_RANDOM_BITS, {key, start}, {},
                                     {DType::kUInt32, {size}})}));
  }
}

}  // namespace

void MovementCases(const Check& check) {
  for (DType dtype : DTypesIn(kReals)) {
    ReshapeCases(dtype, check);
    StridedCases(dtype, check);
    ConcatAndPadCases(dtype, check);
    IndexingCases(dtype, check);
  }
  for (int64_t size : {0, 1, 4, 71, 150001}) SequenceCases(size, check);
}

}  // namespace tfn::conformance
