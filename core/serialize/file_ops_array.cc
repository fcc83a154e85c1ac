// File ops that make tensors and move their elements about.

#include "core/serialize/file_op_kit.h"

namespace tfn {
namespace {

// Unlike SelectV2's, its condition lines up with the first axes of the rest.
absl::StatusOr<Values> SelectRows(const FileCall& c) {
  Value condition = c[0];
  if (condition.rank() == kUnknown || condition.rank() != c[1].rank()) {
    const Value more = Reshape(Rank(c[1]) - Rank(condition), Dims{1});
    condition = Reshape(
        condition, Concat({Shape(condition), Ones(more, DType::kInt32)}, 0));
  }
  return One(Select(condition, c[1], c[2]));
}

absl::StatusOr<Values> Shapes(const FileCall& c) {
  Values shapes;
  for (const Value& x : c.inputs()) {
    shapes.push_back(Shape(x, c.attr<DType>("out_type")));
  }
  TFN_RETURN_IF_ERROR(StatusOf(shapes));
  return shapes;
}

}  // namespace

std::vector<FileOp> ArrayFileOps() {
  return {
      {{.name = "PlaceholderWithDefault",
        .signature = "input: dtype -> output: dtype",
        .attrs = {{"shape", PartialShape()}}},
       [](const FileCall& c) { return One(c[0]); }},
      {{.name = "OnesLike", .signature = "x: T -> y: T"},
       [](const FileCall& c) { return One(OnesLike(c[0])); }},
      {{.name = "Select",
        .signature = "condition: bool, t: T, e: T -> output: T"},
       SelectRows},
      {{.name = "ShapeN",
        .signature = "input: N*T -> output: N*out_type",
        .attrs = {{"out_type", DType::kInt32}}},
       Shapes},
  };
}

}  // namespace tfn
