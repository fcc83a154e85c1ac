#include "core/ops/sparse/sparse.h"

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"

namespace tfn::sparse {
namespace {

Value OfRank(const Value& x, int64_t rank) {
  return x.rank() == rank ? x : EnsureShape(x, PartialShape::OfRank(rank));
}

Value Strides(const Value& shape) { return Cumprod(shape, 0, true, true); }

}  // namespace

Parts Parts::Of(const Value& indices, const Value& values, const Value& shape) {
  Parts parts = {OfRank(indices, 2), OfRank(values, 1), OfRank(shape, 1)};
  const absl::Status fits = Require(
      Equal(Shape(parts.indices),
            Stack({Size(parts.values), Size(parts.shape)})),
      "a sparse tensor's indices need a row for each value and a column for "
      "each axis");
  if (!fits.ok()) parts.indices = fits;
  return parts;
}

Parts Parts::Taken(const Value& places) const {
  return {Gather(indices, places, 0), Gather(values, places, 0), shape};
}

Value Offsets(const Value& indices, const Value& shape) {
  const Value count = ReduceProd(Cast(shape, DType::kFloat64));
  TFN_RETURN_IF_ERROR(Require(LessEqual(count, Like(count, 0x1p63)),
                              "a sparse tensor's dense_shape must have fewer "
                              "than 2^63 elements"));
  TFN_RETURN_IF_ERROR(Require(
      LogicalAnd(GreaterEqual(indices, Like(indices, 0)), Less(indices, shape)),
      "an index of a sparse tensor is out of bounds for its dense_shape"));
  return ReduceSum(indices * Strides(shape), 1);
}

Value IndicesAt(const Value& offsets, const Value& shape) {
  const Value sizes = Maximum(shape, Like(shape, 1));
  return FloorMod(FloorDiv(ExpandDims(offsets, 1), Strides(sizes)), sizes);
}

Value Order(const Value& keys) {
  TFN_ASSIGN_OR_RETURN(const Values top, ApplyN("TopKV2", {-keys, Size(keys)}));
  return top[1];
}

absl::StatusOr<Groups> GroupsOf(const Value& keys) {
  TFN_ASSIGN_OR_RETURN(const Values met, ApplyN("Unique", {keys}));
  const Value order = Order(met[0]);
  return Groups{Gather(met[0], order, 0),
                Gather(Apply("InvertPermutation", {order}), met[1], 0)};
}

void Define(OpDef op, std::string_view name, decltype(OpDef::expand) expand) {
  op.expand = std::move(expand);
  Builder builder([](AuxSpan) -> absl::StatusOr<Values> { return Values(); });
  builder.target = &RegisterOp(std::move(op));
  builder.many = [](const void* target, Builder::Arguments arguments) {
    return ApplyN(*static_cast<const OpDef*>(target),
                  std::get<Values>(arguments[0]));
  };
  RegisterBuilder(name, std::move(builder));
}

}  // namespace tfn::sparse
