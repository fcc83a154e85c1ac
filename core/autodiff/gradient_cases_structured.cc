// Rows for the ops that reorder, group and contract, and for diagonals.

#include "core/autodiff/gradient_cases.h"

namespace tfn::gradient_cases {
namespace {

// An op whose first inputs are floats, and whose others are these integers.
GradientCase With(std::string_view op, std::vector<Dims> shapes,
                  std::vector<Tensor> integers,
                  std::vector<NamedAttr> attrs = {}) {
  return {std::string(op), std::move(shapes), [=](X x) {
            Values inputs(x.begin(), x.end());
            for (const Tensor& each : integers)
              inputs.push_back(Constant(each));
            return Apply(op, inputs, attrs);
          }};
}

Tensor Scalar(int32_t number) { return Tensor::Scalar(number); }
Tensor List(absl::Span<const int32_t> numbers) {
  return Tensor::Vector(numbers);
}
Tensor Pairs(absl::Span<const int32_t> numbers) {
  return Tensor::Of({std::ssize(numbers) / 2, 2}, numbers);
}

GradientCase Einsum(const char* equation, std::vector<Dims> shapes) {
  GradientCase row =
      With("Einsum", std::move(shapes), {}, {{"equation", equation}});
  row.name = equation;
  return row;
}

void AddStructured(Cases& cases) {
  const Cases more = {
      With("MirrorPad", {{2, 3}}, {Pairs({1, 0, 2, 1})}, {{"mode", "REFLECT"}}),
      With("MirrorPad", {{2}}, {Pairs({2, 1})}, {{"mode", "SYMMETRIC"}}),
      With("Roll", {{2, 3}}, {List({1, -4}), List({0, -1})}),
      With("ReverseSequence", {{3, 2}}, {List({3, 2})},
           {{"seq_dim", 0}, {"batch_dim", 1}}),
      With("SpaceToBatchND", {{1, 3, 2}}, {List({2}), Pairs({1, 0})}),
      With("TopKV2", {{2, 3}}, {Scalar(2)}),
      With("GatherV2", {{2, 3}}, {List({2, 0, 2}), Scalar(1)}),
      With("UnsortedSegmentMax", {{4}}, {List({1, -1, 0, 1}), Scalar(2)}),
      With("UnsortedSegmentMin", {{3, 2}}, {List({0, 0, 1}), Scalar(2)}),
      With("UnsortedSegmentProd", {{4}}, {List({1, -1, 1, 1}), Scalar(3)}),
      With("DynamicPartition", {{3, 2}}, {List({0, 1, 0})},
           {{"num_partitions", 2}}),
      With("MatrixBandPart", {{3, 3}}, {Scalar(1), Scalar(0)}),
      With("MatrixSetDiagV3", {{2, 3}, {3, 2}}, {List({-1, 1})}),
      {"diagonals",
       {{3, 2}},
       [](X x) {
         const Value k = IntsConstant({-1, 0});
         const Value any = IntConstant(-1);
         const Value fill = Like(x[0], 1);
         return Apply(
             "MatrixDiagV3",
             {Apply("MatrixDiagPartV3", {x[0], k, fill}), k, any, any, fill});
       }},
      Einsum("...ij,kj->...ki", {{2, 1, 2}, {3, 2}}),
      Einsum("i...a,...i->...", {{2, 1, 2}, {2, 2, 2}}),
      Einsum("iij->i", {{2, 2, 2}}),
  };
  cases.insert(cases.end(), more.begin(), more.end());
}

const Table kTable(AddStructured);

}  // namespace
}  // namespace tfn::gradient_cases
