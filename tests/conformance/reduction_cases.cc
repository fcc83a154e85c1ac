// The primitives that work along axes.

#include "tests/conformance/case.h"

namespace tfn::conformance {
namespace {

struct Sample {
  Dims shape;
  Dims axes;
};

std::vector<Sample> Samples(DType dtype) {
  std::vector<Sample> samples = {
      {{37}, {0}},         {{5, 67}, {1}}, {{19, 21}, {0}}, {{3, 5, 7}, {1}},
      {{3, 5, 7}, {0, 2}}, {{4, 0}, {1}},  {{0, 4}, {1}},   {{3, 1}, {1}}};
  if (dtype != DType::kFloat32 && dtype != DType::kInt32) return samples;
  samples.insert(samples.end(), {{{2, 3, 2, 1, 2, 3, 2, 2}, {0, 2, 5, 7}},
                                 {{2, 7, 7, 33}, {1, 2}},
                                 {{6, 9}, {0, 1}},
                                 {{301, 2}, {1}},
                                 {{301, 3}, {0}},
                                 {{100003}, {0}},
                                 {{257, 301}, {1}},
                                 {{257, 301}, {0}}});
  return samples;
}

Dims Reduced(const Sample& sample) {
  Dims shape = sample.shape;
  for (int64_t axis : sample.axes) shape[axis] = 1;
  return shape;
}

Tolerance ToleranceOf(tfn_op combiner, const Sample& sample) {
  int64_t terms = 1;
  for (int64_t axis : sample.axes) terms *= sample.shape[axis];
  return combiner == TFN_OP_ADD ? SumOf(terms) : kEitherZero;
}

// Data on which the result does not hang on the order of the work.
std::vector<Data> DataFor(tfn_op combiner, DType dtype, const Sample& sample) {
  if (combiner == TFN_OP_MUL) {
    if (IsFloat(dtype)) return {Data::kFactors};
    return {Data::kFactors, Data::kSmall};
  }
  if (NumElements(sample.shape) > 10000) return {Data::kPlain};
  return {Data::kPlain, IsFloat(dtype) ? Data::kSprinkled : Data::kSpecial};
}

void ReduceCases(DType dtype, const Sample& sample, const Check& check) {
  for (tfn_op combiner : {TFN_OP_ADD, TFN_OP_MUL, TFN_OP_MAX, TFN_OP_MIN,
                          TFN_OP_AND, TFN_OP_OR}) {
    if (!IsIn(dtype, sdk::PrimitiveOf(combiner).dtypes)) {
      continue;
    }
    for (Data data : DataFor(combiner, dtype, sample)) {
      CaseBuilder c("reduce", sdk::OpName(combiner), dtype,
                    ShapeText(sample.shape), ListText(sample.axes),
                    static_cast<int>(data));
      Dims params = sample.axes;
      params.insert(params.begin(), combiner);
      const Term x = c.Input(dtype, sample.shape, data);
      check(c.Finish({c.builder().Emit(TFN_OP_REDUCE, {x}, params,
                                       {dtype, Reduced(sample)})},
                     ToleranceOf(combiner, sample)));
    }
  }
}

void ArgReduceCases(DType dtype, const Sample& sample, const Check& check) {
  const int64_t axis = sample.axes[0];
  if (sample.shape[axis] == 0) return;
  for (tfn_op extreme : {TFN_OP_MAX, TFN_OP_MIN}) {
    for (Data data : {Data::kPlain, Data::kSmall, Data::kSpecial}) {
      CaseBuilder c("arg_reduce", sdk::OpName(extreme), dtype,
                    ShapeText(sample.shape), axis, static_cast<int>(data));
      const Term x = c.Input(dtype, sample.shape, data);
      check(c.Finish({c.builder().Emit(TFN_OP_ARG_REDUCE, {x}, {extreme, axis},
                                       {DType::kInt64, Reduced(sample)})}));
    }
  }
}

void ScanCases(DType dtype, const Sample& sample, const Check& check) {
  const int64_t axis = sample.axes[0];
  const bool large = NumElements(sample.shape) > 10000;
  for (tfn_op combiner : {TFN_OP_ADD, TFN_OP_MUL}) {
    for (int64_t mode = large ? 3 : 0; mode < 4; ++mode) {
      CaseBuilder c("scan", sdk::OpName(combiner), dtype,
                    ShapeText(sample.shape), axis, mode);
      // Sums of 16-bit floats are exact, however they are accumulated.
      const Data data = combiner == TFN_OP_MUL ? Data::kFactors
                        : SizeOf(dtype) == 2   ? Data::kSmall
                        : mode == 1            ? Data::kSprinkled
                                               : Data::kPlain;
      const Term x = c.Input(dtype, sample.shape, data);
      check(c.Finish(
          {c.builder().Emit(TFN_OP_SCAN, {x},
                            {combiner, axis, mode % 2, mode / 2}, x.type())},
          ToleranceOf(combiner, sample)));
    }
  }
}

void ArgSortCases(DType dtype, const Check& check) {
  for (const Dims& shape : {Dims{1}, Dims{2, 3, 41}, Dims{1025}, Dims{3, 0}}) {
    for (int64_t descending : {0, 1}) {
      CaseBuilder c("arg_sort", dtype, ShapeText(shape), descending);
      const Term x = c.Input(dtype, shape, Data::kSpecial);
      check(c.Finish({c.builder().Emit(TFN_OP_ARG_SORT, {x}, {descending},
                                       {DType::kInt32, shape})}));
    }
  }
}

}  // namespace

void ReductionCases(const Check& check) {
  for (DType dtype : DTypesIn(kReals)) {
    for (const Sample& sample : Samples(dtype)) {
      ReduceCases(dtype, sample, check);
      if (dtype == DType::kBool || sample.axes.size() > 1) continue;
      ArgReduceCases(dtype, sample, check);
      ScanCases(dtype, sample, check);
    }
    if (dtype != DType::kBool) ArgSortCases(dtype, check);
  }
}

}  // namespace tfn::conformance
