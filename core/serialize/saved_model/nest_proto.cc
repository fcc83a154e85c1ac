#include "core/serialize/saved_model/nest_proto.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/serialize/saved_model/composite_tensors.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"

namespace tfn {
namespace {

using enum SavedNest::Kind;
using Proto = wire::StructuredValue;
using Pairs = google::protobuf::RepeatedPtrField<Proto::Pair>;

// Protocol Buffers read 100 levels of messages, and a dict is three.
constexpr int kMaxDepth = 30;

absl::Status Encode(const SavedNest& nest, Proto& proto, int depth);

absl::Status EncodeSequence(const SavedNest& nest, Proto::Sequence& proto,
                            int depth) {
  for (const SavedNest& part : nest.parts) {
    TFN_RETURN_IF_ERROR(Encode(part, *proto.add_values(), depth + 1));
  }
  return absl::OkStatus();
}

absl::Status EncodePairs(const SavedNest& nest, Pairs& pairs, int depth) {
  for (size_t i = 0; i < nest.parts.size(); ++i) {
    Proto::Pair& pair = *pairs.Add();
    pair.set_key(nest.keys[i]);
    TFN_RETURN_IF_ERROR(
        Encode(nest.parts[i], *pair.mutable_value(), depth + 1));
  }
  return absl::OkStatus();
}

// An argument that is a variable has the spec of its handle, and one part that
// says whether it is trainable. In a file its state is a tuple: the shape, the
// dtype, that flag, and a number that arguments share if they are one variable.
absl::Status EncodeVariableSpec(const SavedNest& nest, Proto::TypeSpec& proto,
                                int depth) {
  proto.set_type_spec_class(Proto::TypeSpec::VARIABLE_SPEC);
  proto.set_type_spec_class_name("VariableSpec");
  proto.set_num_flat_components(1);
  const SavedNest state = {
      .kind = kTuple,
      .parts = {{.kind = kShape, .spec = nest.spec},
                {.kind = kDType, .spec = {nest.spec.inner}},
                nest.parts[0],
                {.kind = kNone}}};
  return Encode(state, *proto.mutable_type_state(), depth + 1);
}

// The state is a tuple: the dense shape, the dtypes of the values, the indices
// and the dense shape or None, and the shape of the indices.
absl::Status EncodeSlicesSpec(const SavedNest& nest, Proto::TypeSpec& proto,
                              int depth) {
  proto.set_type_spec_class(Proto::TypeSpec::INDEXED_SLICES_SPEC);
  proto.set_type_spec_class_name("IndexedSlicesSpec");
  proto.set_num_flat_components(static_cast<int32_t>(nest.parts.size()));
  SavedNest state = {.kind = kTuple,
                     .parts = {{.kind = kShape, .spec = nest.spec}}};
  for (const SavedNest& part : nest.parts)
    state.parts.push_back({.kind = kDType, .spec = part.spec});
  state.parts.resize(4);
  state.parts.push_back({.kind = kShape, .spec = nest.parts[1].spec});
  return Encode(state, *proto.mutable_type_state(), depth + 1);
}

absl::Status Encode(const SavedNest& nest, Proto& proto, int depth) {
  if (depth > kMaxDepth) {
    return ValueError(
        "a SavedModel cannot hold a value that is nested more "
        "than ",
        kMaxDepth, " deep");
  }
  switch (nest.kind) {
    case kNone:
      proto.mutable_none_value();
      break;
    case kBool:
      proto.set_bool_value(nest.integer != 0);
      break;
    case kInt:
      proto.set_int64_value(nest.integer);
      break;
    case kFloat:
      proto.set_float64_value(nest.real);
      break;
    case kString:
      proto.set_string_value(nest.text);
      break;
    case kShape:
      EncodeShape(nest.spec.shape, *proto.mutable_tensor_shape_value());
      break;
    case kDType:
      proto.set_tensor_dtype_value(EncodeDType(nest.spec.dtype));
      break;
    case kSpec: {
      if (nest.spec.dtype == DType::kResource && nest.parts.size() == 1) {
        return EncodeVariableSpec(nest, *proto.mutable_type_spec_value(),
                                  depth);
      }
      if (nest.spec.is_handle()) {
        return ValueError(
            "a saved function cannot take or give a tensor of "
            "dtype ",
            nest.spec.dtype);
      }
      Proto::Spec& spec = *proto.mutable_tensor_spec_value();
      spec.set_name(nest.text);
      spec.set_dtype(EncodeDType(nest.spec.dtype));
      EncodeShape(nest.spec.shape, *spec.mutable_shape());
      break;
    }
    case kTensor: {
      TFN_ASSIGN_OR_RETURN(const Tensor value, nest.tensor.In(nullptr));
      EncodeTensor(value, *proto.mutable_tensor_value());
      break;
    }
    case kList:
      return EncodeSequence(nest, *proto.mutable_list_value(), depth);
    case kTuple:
      return EncodeSequence(nest, *proto.mutable_tuple_value(), depth);
    case kDict:
      return EncodePairs(nest, *proto.mutable_dict_value()->mutable_fields(),
                         depth);
    case kNamedTuple:
      proto.mutable_named_tuple_value()->set_name(nest.text);
      return EncodePairs(
          nest, *proto.mutable_named_tuple_value()->mutable_values(), depth);
    case kIndexedSlices:
      return EncodeSlicesSpec(nest, *proto.mutable_type_spec_value(), depth);
    case kSparse:
    case kRagged:
      EncodeCompositeSpec(nest, *proto.mutable_type_spec_value());
      break;
    case kUnsupported:
      return ValueError("a SavedModel cannot hold ", nest.text);
  }
  return absl::OkStatus();
}

absl::StatusOr<SavedNest> DecodeSequence(SavedNest nest,
                                         const Proto::Sequence& proto,
                                         int64_t& allowance) {
  for (const Proto& part : proto.values()) {
    TFN_ASSIGN_OR_RETURN(nest.parts.emplace_back(),
                         DecodeNest(part, allowance));
  }
  return nest;
}

absl::StatusOr<SavedNest> DecodePairs(SavedNest nest, const Pairs& pairs,
                                      int64_t& allowance) {
  absl::flat_hash_map<std::string_view, size_t> places;
  for (const Proto::Pair& pair : pairs) {
    const auto [place, is_new] = places.try_emplace(pair.key(), places.size());
    if (is_new) {
      nest.keys.push_back(pair.key());
      nest.parts.emplace_back();
    } else if (nest.kind != kDict) {  // In a map, the last entry counts.
      return InvalidArgument("the key ", Quoted(pair.key()), " is there twice");
    }
    TFN_ASSIGN_OR_RETURN(nest.parts[place->second],
                         DecodeNest(pair.value(), allowance));
  }
  return nest;
}

absl::StatusOr<SavedNest> DecodeSpec(const Proto::Spec& proto) {
  SavedNest nest = {.kind = kSpec, .text = proto.name()};
  TFN_ASSIGN_OR_RETURN(nest.spec.dtype, DecodeDType(proto.dtype()));
  if (nest.spec.is_handle()) {
    return Unimplemented("a tensor of dtype ", nest.spec.dtype);
  }
  TFN_ASSIGN_OR_RETURN(nest.spec.shape, DecodeShape(proto.shape()));
  return nest;
}

// The inverse of EncodeVariableSpec. `integer` is the shared number, or -1.
absl::StatusOr<SavedNest> DecodeVariableSpec(const Proto::TypeSpec& proto) {
  const auto& state = proto.type_state().tuple_value().values();
  if (state.size() < 3 || !state[0].has_tensor_shape_value()) {
    return Unimplemented("a variable whose spec has an unknown form");
  }
  const bool is_numbered = state.size() > 3 && state[3].has_int64_value();
  SavedNest nest = {
      .kind = kSpec,
      .integer = is_numbered ? state[3].int64_value() : -1,
      .spec = {DType::kResource},
      .parts = {{.kind = kBool, .integer = state[2].bool_value() ? 1 : 0}}};
  TFN_ASSIGN_OR_RETURN(nest.spec.shape,
                       DecodeShape(state[0].tensor_shape_value()));
  TFN_ASSIGN_OR_RETURN(nest.spec.inner,
                       DecodeDType(state[1].tensor_dtype_value()));
  if (!IsIn(nest.spec.inner, kData)) {
    return Unimplemented("a variable of ", nest.spec.inner);
  }
  return nest;
}

// The inverse of EncodeSlicesSpec.
absl::StatusOr<SavedNest> DecodeSlicesSpec(const Proto::TypeSpec& proto) {
  const auto& state = proto.type_state().tuple_value().values();
  if (state.size() != 5 || !state[0].has_tensor_shape_value() ||
      !state[4].has_tensor_shape_value()) {
    return Unimplemented("slices whose spec has an unknown form");
  }
  SavedNest nest = {.kind = kIndexedSlices};
  TFN_ASSIGN_OR_RETURN(nest.spec.shape,
                       DecodeShape(state[0].tensor_shape_value()));
  TFN_ASSIGN_OR_RETURN(const PartialShape indices,
                       DecodeShape(state[4].tensor_shape_value()));
  Dims values = nest.spec.shape.dims();
  if (!values.empty()) values[0] = indices.dim(0);
  const PartialShape shapes[] = {
      values.empty() ? PartialShape() : PartialShape(values), indices,
      PartialShape::OfRank(1)};
  for (int i = 0; i < (state[3].has_none_value() ? 2 : 3); ++i) {
    TFN_ASSIGN_OR_RETURN(const DType dtype,
                         DecodeDType(state[1 + i].tensor_dtype_value()));
    if (!IsIn(dtype, kData)) return Unimplemented("slices of dtype ", dtype);
    nest.parts.push_back({.kind = kSpec, .spec = {dtype, shapes[i]}});
  }
  return nest;
}

absl::StatusOr<SavedNest> Decode(const Proto& proto, int64_t& allowance) {
  SavedNest nest;
  switch (proto.kind_case()) {
    case Proto::kNoneValue:
      return nest;
    case Proto::kBoolValue:
      return SavedNest{.kind = kBool, .integer = proto.bool_value() ? 1 : 0};
    case Proto::kInt64Value:
      return SavedNest{.kind = kInt, .integer = proto.int64_value()};
    case Proto::kFloat64Value:
      return SavedNest{.kind = kFloat, .real = proto.float64_value()};
    case Proto::kStringValue:
      return SavedNest{.kind = kString, .text = proto.string_value()};
    case Proto::kTensorShapeValue: {
      nest.kind = kShape;
      TFN_ASSIGN_OR_RETURN(nest.spec.shape,
                           DecodeShape(proto.tensor_shape_value()));
      return nest;
    }
    case Proto::kTensorDtypeValue: {
      nest.kind = kDType;
      TFN_ASSIGN_OR_RETURN(nest.spec.dtype,
                           DecodeDType(proto.tensor_dtype_value()));
      return nest;
    }
    case Proto::kTensorSpecValue:
      return DecodeSpec(proto.tensor_spec_value());
    case Proto::kBoundedTensorSpecValue:
      return DecodeSpec(proto.bounded_tensor_spec_value());
    case Proto::kTensorValue:
    case Proto::kNumpyValue: {
      nest.kind = kTensor;
      TFN_ASSIGN_OR_RETURN(nest.tensor, DecodeTensor(proto.has_tensor_value()
                                                         ? proto.tensor_value()
                                                         : proto.numpy_value(),
                                                     allowance));
      return nest;
    }
    case Proto::kListValue:
      return DecodeSequence({kList}, proto.list_value(), allowance);
    case Proto::kTupleValue:
      return DecodeSequence({kTuple}, proto.tuple_value(), allowance);
    case Proto::kDictValue:
      return DecodePairs({kDict}, proto.dict_value().fields(), allowance);
    case Proto::kNamedTupleValue:
      return DecodePairs(
          {.kind = kNamedTuple, .text = proto.named_tuple_value().name()},
          proto.named_tuple_value().values(), allowance);
    case Proto::kTypeSpecValue:
      if (proto.type_spec_value().type_spec_class() ==
          Proto::TypeSpec::VARIABLE_SPEC) {
        return DecodeVariableSpec(proto.type_spec_value());
      }
      if (proto.type_spec_value().type_spec_class() ==
          Proto::TypeSpec::INDEXED_SLICES_SPEC) {
        return DecodeSlicesSpec(proto.type_spec_value());
      }
      return DecodeCompositeSpec(proto.type_spec_value());
    case Proto::KIND_NOT_SET:
      break;
  }
  return Unimplemented("a value of an unknown kind");
}

SavedNest NameOrNone(const std::string& name) {
  return {.kind = name.empty() ? kNone : kString, .text = name};
}

SavedNest ListOfNames(absl::Span<const std::string> names) {
  SavedNest list = {kList};
  for (const std::string& name : names) list.parts.push_back(NameOrNone(name));
  return list;
}

SavedNest OrNone(SavedNest nest) {
  return nest.parts.empty() ? SavedNest() : std::move(nest);
}

}  // namespace

absl::Status EncodeNest(const SavedNest& nest, Proto& proto) {
  return Encode(nest, proto, 0);
}

absl::StatusOr<SavedNest> DecodeNest(const Proto& proto, int64_t& allowance) {
  absl::StatusOr<SavedNest> nest = Decode(proto, allowance);
  if (!absl::IsUnimplemented(nest.status())) return nest;
  return SavedNest{.kind = kUnsupported,
                   .text = std::string(nest.status().message())};
}

int64_t ExpandedBytes(const Proto& proto) {
  int64_t bytes = ExpandedBytes(proto.has_tensor_value() ? proto.tensor_value()
                                                         : proto.numpy_value());
  const auto add = [&](const Proto& part) {
    bytes = std::min(bytes + ExpandedBytes(part), kMostExpandedBytes);
  };
  std::ranges::for_each(proto.list_value().values(), add);
  std::ranges::for_each(proto.tuple_value().values(), add);
  std::ranges::for_each(proto.dict_value().fields(), add, &Proto::Pair::value);
  std::ranges::for_each(proto.named_tuple_value().values(), add,
                        &Proto::Pair::value);
  return bytes;
}

// The message has the fields of Python's inspect.FullArgSpec.
absl::Status EncodeParameters(const SavedParameters& parameters,
                              wire::FunctionSpec& proto) {
  std::vector<std::string> positional = parameters.positional;
  // Readers drop a first parameter of this name.
  if (!positional.empty() && positional[0] == "self") {
    positional.insert(positional.begin(), "self");
  }
  SavedNest defaults = {kTuple};
  for (const std::string& name : parameters.positional) {
    if (const SavedNest* const value = parameters.defaults.Find(name)) {
      defaults.parts.push_back(*value);
    }
  }
  SavedNest keyword_defaults = {kDict};
  for (const std::string& name : parameters.keyword_only) {
    if (const SavedNest* const value = parameters.defaults.Find(name)) {
      keyword_defaults.keys.push_back(name);
      keyword_defaults.parts.push_back(*value);
    }
  }
  const SavedNest fields = {
      .kind = kNamedTuple,
      .text = "FullArgSpec",
      .keys = {"args", "varargs", "varkw", "defaults", "kwonlyargs",
               "kwonlydefaults", "annotations"},
      .parts = {ListOfNames(positional), NameOrNone(parameters.more_positional),
                NameOrNone(parameters.more_keywords),
                OrNone(std::move(defaults)),
                ListOfNames(parameters.keyword_only),
                OrNone(std::move(keyword_defaults)), SavedNest{kDict}}};
  TFN_RETURN_IF_ERROR(EncodeNest(fields, *proto.mutable_fullargspec()));
  return EncodeNest(parameters.input_signature,
                    *proto.mutable_input_signature());
}

absl::StatusOr<SavedParameters> DecodeParameters(
    const wire::FunctionSpec& proto, int64_t& allowance) {
  TFN_ASSIGN_OR_RETURN(const SavedNest fields,
                       DecodeNest(proto.fullargspec(), allowance));
  const SavedNest none;
  const auto field = [&](std::string_view name) -> const SavedNest& {
    const SavedNest* const found = fields.Find(name);
    return found != nullptr ? *found : none;
  };
  SavedParameters parameters = {.more_positional = field("varargs").text,
                                .more_keywords = field("varkw").text};
  std::vector<std::string>& positional = parameters.positional;
  for (const SavedNest& name : field("args").parts) {
    positional.push_back(name.text);
  }
  if (!positional.empty() && (proto.is_method() || positional[0] == "self")) {
    positional.erase(positional.begin());
  }
  for (const SavedNest& name : field("kwonlyargs").parts) {
    parameters.keyword_only.push_back(name.text);
  }
  if (field("kwonlydefaults").kind == kDict) {
    parameters.defaults = field("kwonlydefaults");
  }
  const std::vector<SavedNest>& last = field("defaults").parts;
  for (size_t i = std::min(last.size(), positional.size()); i > 0; --i) {
    parameters.defaults.keys.push_back(positional[positional.size() - i]);
    parameters.defaults.parts.push_back(last[last.size() - i]);
  }
  if (proto.has_input_signature()) {
    TFN_ASSIGN_OR_RETURN(parameters.input_signature,
                         DecodeNest(proto.input_signature(), allowance));
  }
  return parameters;
}

SavedNest CallOfKeywords(SavedNest dict) {
  return {.kind = kTuple, .parts = {SavedNest{kTuple}, std::move(dict)}};
}

}  // namespace tfn
