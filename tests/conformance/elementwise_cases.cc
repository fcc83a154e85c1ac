// Each element-wise primitive by itself.

#include <utility>

#include "core/tensor/elements.h"
#include "tests/conformance/case.h"

namespace tfn::conformance {
namespace {

constexpr int64_t kEnoughForThreads = 150001;

Tolerance ToleranceOf(tfn_op op) {
  if (op == TFN_OP_SQRT) return kExact;
  // Near their zeros these have no relative accuracy to speak of.
  if (op == TFN_OP_SIN || op == TFN_OP_COS) return {8, 1};
  if (op == TFN_OP_POW) return {16};
  if (sdk::Is(op, sdk::kFunction)) return {8};
  return op == TFN_OP_MAX || op == TFN_OP_MIN ? kEitherZero : kExact;
}

// Data for a second operand that the primitive does not fail on.
Data SecondOperand(tfn_op op, DType dtype, Data data) {
  if (IsFloat(dtype))
    return op == TFN_OP_POW && data == Data::kWide ? Data::kSmall : data;
  if (op == TFN_OP_POW ||
      ((op == TFN_OP_SHL || op == TFN_OP_SHR) && data != Data::kSpecial)) {
    return Data::kCounts;
  }
  return sdk::Is(op, sdk::kDivision) ? Data::kDivisors : data;
}

struct Sample {
  const char* name;
  Data data;
  Dims x;
  Dims y;
};

std::vector<Sample> Samples(DType dtype, bool broadcasts) {
  std::vector<Sample> samples = {{"plain", Data::kPlain, {67}, {67}},
                                 {"wide", Data::kWide, {9, 57}, {9, 57}},
                                 {"special", Data::kSpecial, {999}, {999}},
                                 {"scalar", Data::kPlain, {}, {}},
                                 {"empty", Data::kPlain, {3, 0}, {3, 0}}};
  if (!broadcasts) return samples;
  samples.push_back({"ties", Data::kSmall, {7, 1}, {19}});
  samples.push_back({"by a scalar", Data::kWide, {35}, {}});
  if (dtype != DType::kFloat32 && dtype != DType::kInt32) return samples;
  for (const auto& [x, y] : std::vector<std::pair<Dims, Dims>>{
           {{}, {35}},
           {{1}, {1, 1}},
           {{5, 17}, {17}},
           {{5, 17}, {5, 1}},
           {{70, 3}, {3}},
           {{3, 1, 5}, {4, 1}},
           {{0, 1}, {4}},
           {{2, 1, 2, 1, 3, 1, 2, 1, 2}, {2, 1, 3, 1, 2, 1, 2, 1}}}) {
    samples.push_back({"broadcast", Data::kPlain, x, y});
  }
  return samples;
}

void UnaryCases(tfn_op op, DType dtype, const Check& check) {
  std::vector<Sample> samples = Samples(dtype, /*broadcasts=*/false);
  if (dtype == DType::kFloat32 && (op == TFN_OP_TANH || op == TFN_OP_NEG)) {
    samples.push_back({"large", Data::kWide, {kEnoughForThreads}});
    for (int64_t size = 1; size <= 33; ++size) {
      samples.push_back({"tail", Data::kPlain, {size}});
    }
  }
  for (const Sample& each : samples) {
    CaseBuilder c(sdk::OpName(op), dtype, each.name, ShapeText(each.x));
    const Term x = c.Input(dtype, each.x, each.data);
    check(c.Finish({prim::Unary(op, x)}, ToleranceOf(op)));
  }
}

void BinaryCases(tfn_op op, DType dtype, const Check& check) {
  std::vector<Sample> samples = Samples(dtype, /*broadcasts=*/true);
  if (op == TFN_OP_ADD || (op == TFN_OP_LT && dtype == DType::kFloat32)) {
    samples.push_back({"large", Data::kWide, {389, 391}, {391}});
    samples.push_back(
        {"large", Data::kWide, {kEnoughForThreads}, {kEnoughForThreads}});
  }
  for (const Sample& each : samples) {
    CaseBuilder c(sdk::OpName(op), dtype, each.name, ShapeText(each.x),
                  ShapeText(each.y));
    const Term x = c.Input(dtype, each.x, each.data);
    const Term y = c.Input(dtype, each.y, SecondOperand(op, dtype, each.data));
    check(c.Finish({prim::Binary(op, x, y)}, ToleranceOf(op)));
  }
  CaseBuilder c(sdk::OpName(op), dtype, "with itself");
  const Term x = c.Input(dtype, {41}, SecondOperand(op, dtype, Data::kSpecial));
  check(c.Finish({prim::Binary(op, x, x)}, ToleranceOf(op)));
}

void FailingCases(tfn_op op, DType dtype, const Check& check) {
  for (int64_t size : {int64_t{1}, int64_t{37}, kEnoughForThreads}) {
    if (size == kEnoughForThreads && dtype != DType::kInt32) continue;
    CaseBuilder c(sdk::OpName(op), dtype, "failing", size);
    Dims operands(size, 2);
    operands.back() = op == TFN_OP_POW ? -1 : 0;
    const Term x = c.Input(dtype, {size});
    const Term y = c.Input(TensorOfInts(dtype, {size}, operands));
    check(c.FinishFailing({prim::Binary(op, x, y)}));
  }
}

void CastCases(DType from, const Check& check) {
  for (DType to : DTypesIn(kReals & ~SetOf(from))) {
    for (const Sample& each : Samples(from, /*broadcasts=*/false)) {
      CaseBuilder c("cast", from, to, each.name);
      check(c.Finish({prim::Cast(c.Input(from, each.x, each.data), to)}));
    }
  }
}

void SelectCases(DType dtype, const Check& check) {
  for (const Sample& each : Samples(dtype, /*broadcasts=*/true)) {
    for (int narrow = 0; narrow < 3; ++narrow) {
      CaseBuilder c("select", dtype, each.name, ShapeText(each.x),
                    ShapeText(each.y), narrow);
      const auto shape = [&](int k) { return k == narrow ? each.y : each.x; };
      const Term condition = c.Input(DType::kBool, shape(0));
      const Term x = c.Input(dtype, shape(1), each.data);
      const Term y = c.Input(dtype, shape(2), each.data);
      check(c.Finish({prim::Select(condition, x, y)}));
    }
  }
}

}  // namespace

void ElementwiseCases(const Check& check) {
  for (tfn_op op :
       PrimitivesIn(sdk::kElementwise & ~(sdk::kCast | sdk::kSelect))) {
    const sdk::Primitive& primitive = sdk::PrimitiveOf(op);
    for (DType dtype : DTypesIn(primitive.dtypes)) {
      (primitive.arity == 1 ? UnaryCases : BinaryCases)(op, dtype, check);
      if (sdk::CanFail(op, static_cast<tfn_dtype>(dtype)) &&
          (op != TFN_OP_POW || IsIn(dtype, kSigned))) {
        FailingCases(op, dtype, check);
      }
    }
  }
  for (DType dtype : DTypesIn(kReals)) {
    CastCases(dtype, check);
    SelectCases(dtype, check);
  }
}

}  // namespace tfn::conformance
