// TensorFlow 1's ops that parse Examples, as those of examples.cc.

#include <string>
#include <vector>

#include "core/ops/io/feature_columns.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using DTypes = std::vector<DType>;
using Shapes = std::vector<PartialShape>;
using Strings = std::vector<std::string>;

Value Vector(const Strings& strings) {
  return Constant(Tensor::Vector<std::string>(strings));
}

Value Listed(const ExpandContext& c, std::string_view attr) {
  return Vector(c.attr<Strings>(attr));
}

// Removes from the front of `inputs` as many scalars as the attribute says.
Value TakeKeys(const ExpandContext& c, std::string_view count,
               ValueSpan& inputs) {
  const ValueSpan keys = inputs.first(c.attr<int64_t>(count));
  inputs.remove_prefix(keys.size());
  return keys.empty() ? Vector({}) : Stack(keys);
}

absl::StatusOr<Values> Parse(const ExpandContext& c, std::string_view count,
                             Values inputs, ValueSpan defaults) {
  inputs.push_back(Vector({}));
  inputs.insert(inputs.end(), defaults.begin(), defaults.end());
  return ApplyN("ParseExampleV2", inputs,
                {{"num_sparse", c.attr<int64_t>(count)},
                 {"sparse_types", c.attr<DTypes>("sparse_types")},
                 {"dense_shapes", c.attr<Shapes>("dense_shapes")}});
}

Expansion ExpandExample(const ExpandContext& c) {
  ValueSpan rest = c.inputs().subspan(2);
  Values inputs = {EnsureShape(c[0], PartialShape::OfRank(1)), c[1],
                   TakeKeys(c, "Nsparse", rest), TakeKeys(c, "Ndense", rest)};
  return Parse(c, "Nsparse", std::move(inputs), rest);
}

Expansion ExpandSingleExample(const ExpandContext& c) {
  return Parse(c, "num_sparse",
               {EnsureShape(c[0], Dims()), Vector({}), Listed(c, "sparse_keys"),
                Listed(c, "dense_keys")},
               c.inputs().subspan(1));
}

// `keys` are the context's sparse and dense ones, and then the lists'.
absl::StatusOr<Values> ParseSequences(const ExpandContext& c,
                                      const Value& serialized,
                                      const Value& names, const Values& keys,
                                      const Value& optional_keys,
                                      ValueSpan defaults) {
  const Value none = Vector({});
  const Value may_be_missing = ReduceAny(
      Equal(ExpandDims(keys[3], 1), Reshape(optional_keys, Dims{-1})), 1);
  Values inputs = {serialized, names,   keys[0], keys[1],       none,
                   keys[2],    keys[3], none,    may_be_missing};
  inputs.insert(inputs.end(), defaults.begin(), defaults.end());
  std::vector<NamedAttr> attrs;
  for (const char* name :
       {"Ncontext_sparse", "Nfeature_list_sparse", "Nfeature_list_dense"}) {
    attrs.push_back({name, c.attr<int64_t>(name)});
  }
  for (const char* name : {"context_sparse_types", "feature_list_sparse_types",
                           "feature_list_dense_types"}) {
    attrs.push_back({name, c.attr<DTypes>(name)});
  }
  for (const char* name :
       {"context_dense_shapes", "feature_list_dense_shapes"}) {
    attrs.push_back({name, c.attr<Shapes>(name)});
  }
  return ApplyN("ParseSequenceExampleV2", inputs, attrs);
}

Expansion ExpandSequenceExample(const ExpandContext& c) {
  return ParseSequences(
      c, EnsureShape(c[0], PartialShape::OfRank(1)), c[1],
      {Listed(c, "context_sparse_keys"), Listed(c, "context_dense_keys"),
       Listed(c, "feature_list_sparse_keys"),
       Listed(c, "feature_list_dense_keys")},
      Listed(c, "feature_list_dense_missing_assumed_empty"),
      c.inputs().subspan(2));
}

Expansion ExpandSingleSequenceExample(const ExpandContext& c) {
  ValueSpan rest = c.inputs().subspan(2);
  const Values keys = {TakeKeys(c, "Ncontext_sparse", rest),
                       TakeKeys(c, "Ncontext_dense", rest),
                       TakeKeys(c, "Nfeature_list_sparse", rest),
                       TakeKeys(c, "Nfeature_list_dense", rest)};
  TFN_ASSIGN_OR_RETURN(Values outputs,
                       ParseSequences(c, EnsureShape(c[0], Dims()), rest.back(),
                                      keys, c[1], rest.first(rest.size() - 1)));
  // It gives no lengths.
  outputs.resize(outputs.size() - c.attr<int64_t>("Nfeature_list_dense"));
  return outputs;
}

#define TFN_SEQUENCE_OUTPUTS                                  \
  " -> context_sparse_indices: Ncontext_sparse*int64, "       \
  "context_sparse_values: *context_sparse_types, "            \
  "context_sparse_shapes: Ncontext_sparse*int64, "            \
  "context_dense_values: *Tcontext_dense, "                   \
  "feature_list_sparse_indices: Nfeature_list_sparse*int64, " \
  "feature_list_sparse_values: *feature_list_sparse_types, "  \
  "feature_list_sparse_shapes: Nfeature_list_sparse*int64, "  \
  "feature_list_dense_values: *feature_list_dense_types"

const Registration kOlderExamples([] {
  const std::vector<OpDef::TypeRule> types = {
      {"sparse_types", kFeatureDTypes},
      {"Tdense", kFeatureDTypes},
      {"context_sparse_types", kFeatureDTypes},
      {"Tcontext_dense", kFeatureDTypes},
      {"feature_list_sparse_types", kFeatureDTypes},
      {"feature_list_dense_types", kFeatureDTypes}};
  RegisterExpansion(
      {.name = "ParseExample",
       .signature =
           "serialized: string, names: string, sparse_keys: Nsparse*string, "
           "dense_keys: Ndense*string, dense_defaults: *Tdense -> "
           "sparse_indices: Nsparse*int64, sparse_values: *sparse_types, "
           "sparse_shapes: Nsparse*int64, dense_values: *Tdense",
       .types = types,
       .attrs = {{"Nsparse", AttrKind::kInt},
                 {"Ndense", AttrKind::kInt},
                 {"sparse_types", AttrKind::kDTypes},
                 {"dense_shapes", AttrKind::kShapes}}},
      ExpandExample);
  RegisterExpansion(
      {.name = "ParseSingleExample",
       .signature =
           "serialized: string, dense_defaults: *Tdense -> "
           "sparse_indices: num_sparse*int64, sparse_values: *sparse_types, "
           "sparse_shapes: num_sparse*int64, dense_values: *Tdense",
       .types = types,
       .attrs = {{"num_sparse", AttrKind::kInt},
                 {"sparse_keys", AttrKind::kStrings},
                 {"dense_keys", AttrKind::kStrings},
                 {"sparse_types", AttrKind::kDTypes},
                 {"dense_shapes", AttrKind::kShapes}}},
      ExpandSingleExample);

  std::vector<AttrDef> attrs = {{"Ncontext_sparse", 0},
                                {"Ncontext_dense", 0},
                                {"Nfeature_list_sparse", 0},
                                {"Nfeature_list_dense", 0},
                                {"context_sparse_types", DTypes()},
                                {"feature_list_sparse_types", DTypes()},
                                {"feature_list_dense_types", DTypes()},
                                {"context_dense_shapes", Shapes()},
                                {"feature_list_dense_shapes", Shapes()}};
  RegisterExpansion(
      {.name = "ParseSingleSequenceExample",
       .signature = "serialized: string, "
                    "feature_list_dense_missing_assumed_empty: string, "
                    "context_sparse_keys: Ncontext_sparse*string, "
                    "context_dense_keys: Ncontext_dense*string, "
                    "feature_list_sparse_keys: Nfeature_list_sparse*string, "
                    "feature_list_dense_keys: Nfeature_list_dense*string, "
                    "context_dense_defaults: *Tcontext_dense, "
                    "debug_name: string" TFN_SEQUENCE_OUTPUTS,
       .types = types,
       .attrs = attrs},
      ExpandSingleSequenceExample);
  for (const char* name :
       {"context_sparse_keys", "context_dense_keys", "feature_list_sparse_keys",
        "feature_list_dense_keys",
        "feature_list_dense_missing_assumed_empty"}) {
    attrs.emplace_back(name, AttrKind::kStrings);
  }
  RegisterExpansion(
      {.name = "ParseSequenceExample",
       .signature =
           "serialized: string, debug_name: string, "
           "context_dense_defaults: *Tcontext_dense" TFN_SEQUENCE_OUTPUTS
           ", feature_list_dense_lengths: Nfeature_list_dense*int64",
       .types = types,
       .attrs = attrs},
      ExpandSequenceExample);
});

#undef TFN_SEQUENCE_OUTPUTS

}  // namespace
}  // namespace tfn
