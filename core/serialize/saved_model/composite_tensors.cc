#include "core/serialize/saved_model/composite_tensors.h"

#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"

namespace tfn {
namespace {

using enum SavedNest::Kind;
using TypeSpec = wire::StructuredValue::TypeSpec;

SavedNest Part(DType dtype, PartialShape shape) {
  return {.kind = kSpec, .spec = {dtype, std::move(shape)}};
}

DType DTypeOf(const SavedNest& nest) {
  if (nest.kind == kSpec) return nest.spec.dtype;
  return nest.parts[nest.kind == kSparse ? 1 : 0].spec.dtype;
}

// The parts of a sparse tensor, and the dtype and the shape that it has.
absl::StatusOr<SavedNest> SparseNest(wire::DataType type,
                                     const wire::TensorShapeProto& sizes) {
  TFN_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(type));
  TFN_ASSIGN_OR_RETURN(const PartialShape shape, DecodeShape(sizes));
  if (!IsIn(dtype, kData))
    return Unimplemented("a sparse or ragged tensor of dtype ", dtype);
  return SavedNest{.kind = kSparse,
                   .spec = {dtype, shape},
                   .parts = {Part(DType::kInt64, Dims{kUnknown, shape.rank()}),
                             Part(dtype, Dims{kUnknown}),
                             Part(DType::kInt64, Dims{shape.rank()})}};
}

absl::StatusOr<SavedNest> RaggedNest(const TensorSpec& whole, int64_t axes,
                                     DType splits) {
  const PartialShape& shape = whole.shape;
  if (axes < 0 || axes >= (shape.has_rank() ? shape.rank() : kMaxRank) ||
      !IsIn(splits, kIndices)) {
    return Unimplemented("a ragged tensor of shape ", shape, " with ", axes,
                         " axes of ", splits, " row splits");
  }
  PartialShape flat = shape;
  if (shape.has_rank() && axes > 0) {
    Dims dims(shape.dims().begin() + axes, shape.dims().end());
    dims[0] = kUnknown;
    flat = dims;
  }
  SavedNest nest = {
      .kind = kRagged, .spec = whole, .parts = {Part(whole.dtype, flat)}};
  for (int64_t axis = 0; axis < axes; ++axis) {
    const int64_t rows = axis == 0 ? shape.dim(0) : kUnknown;
    const bool is_known = rows != kUnknown && rows < INT64_MAX;
    nest.parts.push_back(Part(splits, Dims{is_known ? rows + 1 : kUnknown}));
  }
  return nest;
}

}  // namespace

// The state is a tuple: the shape and the dtype, and for a ragged tensor its
// ragged rank and the dtype of its row splits.
void EncodeCompositeSpec(const SavedNest& nest, TypeSpec& proto) {
  const bool is_sparse = nest.kind == kSparse;
  proto.set_type_spec_class(is_sparse ? TypeSpec::SPARSE_TENSOR_SPEC
                                      : TypeSpec::RAGGED_TENSOR_SPEC);
  proto.set_type_spec_class_name(is_sparse ? "SparseTensorSpec"
                                           : "RaggedTensorSpec");
  proto.set_num_flat_components(static_cast<int32_t>(nest.parts.size()));
  auto& state = *proto.mutable_type_state()->mutable_tuple_value();
  EncodeShape(nest.spec.shape,
              *state.add_values()->mutable_tensor_shape_value());
  state.add_values()->set_tensor_dtype_value(EncodeDType(DTypeOf(nest)));
  if (is_sparse) return;
  state.add_values()->set_int64_value(std::ssize(nest.parts) - 1);
  state.add_values()->set_tensor_dtype_value(EncodeDType(
      nest.parts.size() > 1 ? nest.parts[1].spec.dtype : DType::kInt64));
}

absl::StatusOr<SavedNest> DecodeCompositeSpec(const TypeSpec& proto) {
  const auto& state = proto.type_state().tuple_value().values();
  const bool is_sparse =
      proto.type_spec_class() == TypeSpec::SPARSE_TENSOR_SPEC;
  if ((!is_sparse && proto.type_spec_class() != TypeSpec::RAGGED_TENSOR_SPEC) ||
      state.size() != (is_sparse ? 2 : 4) ||
      !state[0].has_tensor_shape_value()) {
    return Unimplemented("a value of the type ",
                         Quoted(proto.type_spec_class_name()));
  }
  TFN_ASSIGN_OR_RETURN(
      SavedNest sparse,
      SparseNest(state[1].tensor_dtype_value(), state[0].tensor_shape_value()));
  if (is_sparse) return sparse;
  TFN_ASSIGN_OR_RETURN(const DType splits,
                       DecodeDType(state[3].tensor_dtype_value()));
  return RaggedNest(sparse.spec, state[2].int64_value(), splits);
}

std::string KeyOfPart(std::string_view key, const SavedNest& nest, size_t i) {
  constexpr std::string_view kOfSparse[] = {"_indices", "_values",
                                            "_dense_shape"};
  if (nest.kind == kSparse) return absl::StrCat(key, kOfSparse[i]);
  return nest.kind == kRagged ? absl::StrCat(key, "_component_", i)
                              : std::string(key);
}

void EncodeTensorInfo(const SavedNest& nest,
                      absl::Span<const std::string> tensors,
                      wire::TensorInfo& info) {
  if (nest.kind == kRagged) {
    wire::TensorInfo::Composite& whole = *info.mutable_composite_tensor();
    EncodeCompositeSpec(nest, *whole.mutable_type_spec());
    for (size_t i = 0; i < tensors.size(); ++i)
      EncodeTensorInfo(nest.parts[i], {tensors[i]}, *whole.add_components());
    return;
  }
  info.set_dtype(EncodeDType(DTypeOf(nest)));
  EncodeShape(nest.spec.shape, *info.mutable_tensor_shape());
  if (nest.kind == kSpec) return info.set_name(tensors[0]);
  info.mutable_coo_sparse()->set_indices_tensor_name(tensors[0]);
  info.mutable_coo_sparse()->set_values_tensor_name(tensors[1]);
  info.mutable_coo_sparse()->set_dense_shape_tensor_name(tensors[2]);
}

absl::StatusOr<SavedNest> DecodeCompositeInfo(const wire::TensorInfo& info) {
  SavedNest nest;
  std::vector<std::string> tensors;
  if (info.has_coo_sparse()) {
    wire::TensorShapeProto sizes = info.tensor_shape();
    if (sizes.dim().empty()) sizes.set_unknown_rank(true);
    TFN_ASSIGN_OR_RETURN(nest, SparseNest(info.dtype(), sizes));
    const wire::TensorInfo::Sparse& names = info.coo_sparse();
    tensors = {names.indices_tensor_name(), names.values_tensor_name(),
               names.dense_shape_tensor_name()};
  } else {
    TFN_ASSIGN_OR_RETURN(
        nest, DecodeCompositeSpec(info.composite_tensor().type_spec()));
    for (const wire::TensorInfo& part : info.composite_tensor().components())
      tensors.push_back(part.name());
  }
  if (tensors.size() != nest.parts.size())
    return InvalidArgument("a composite tensor lacks some of its parts");
  for (size_t i = 0; i < tensors.size(); ++i) nest.parts[i].text = tensors[i];
  return nest;
}

}  // namespace tfn
