// Ops that parse serialized tf.train.Examples and SequenceExamples.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/ops/io/feature_columns.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

using DTypes = std::vector<DType>;
using Shapes = std::vector<PartialShape>;

// The features that are read from one map of the examples, as the names of the
// op's attributes. The op's outputs are those of each group in turn: sparse
// indices, values and shapes; dense values; and ragged values and row splits.
// Feature lists also have dense lengths, and a second list of row splits.
struct Group {
  ExampleMap map;
  int keys;  // The input of the sparse keys. The dense and the ragged follow.
  std::string_view sparse_count, sparse_types, dense_shapes, ragged_types,
      split_types;
};

constexpr Group kExample = {ExampleMap::kFeatures, 2,
                            "num_sparse",          "sparse_types",
                            "dense_shapes",        "ragged_value_types",
                            "ragged_split_types"};
constexpr Group kContext = {
    ExampleMap::kFeatures,       2,
    "Ncontext_sparse",           "context_sparse_types",
    "context_dense_shapes",      "context_ragged_value_types",
    "context_ragged_split_types"};
constexpr Group kLists = {
    ExampleMap::kFeatureLists,        5,
    "Nfeature_list_sparse",           "feature_list_sparse_types",
    "feature_list_dense_shapes",      "feature_list_ragged_value_types",
    "feature_list_ragged_split_types"};
// Inputs of ParseSequenceExampleV2.
constexpr int kMayBeMissing = 8, kContextDefaults = 9;
constexpr int kExampleDefaults = 5;  // Of ParseExampleV2.

// A group as a node has it.
struct Features {
  Features(const Node& node, const Group& group)
      : group(group),
        has_steps(group.map == ExampleMap::kFeatureLists),
        shapes(node.attr<Shapes>(group.dense_shapes)),
        sparse(std::ssize(node.attr<DTypes>(group.sparse_types))),
        dense(std::ssize(shapes)),
        ragged(std::ssize(node.attr<DTypes>(group.ragged_types))) {}

  // Places among the group's outputs.
  int dense_start() const { return 3 * sparse; }
  int ragged_start() const { return dense_start() + (1 + has_steps) * dense; }
  int size() const { return ragged_start() + (2 + has_steps) * ragged; }

  const Group& group;
  const bool has_steps;
  const Shapes& shapes;
  const int sparse, dense, ragged;
};

absl::Status CheckLength(const InferContext& c, int input, int64_t length) {
  const int64_t count = c.shape(input).num_elements();
  if (count == kUnknown || count == length) return absl::OkStatus();
  return InvalidArgument("`", c.node().op->inputs[input].name, "` has ", count,
                         " elements, but the attributes call for ", length);
}

// `defaults` is the first input of those, and `dense` the count of dense
// dtypes.
absl::Status CheckGroup(const InferContext& c, const Features& f, int defaults,
                        int64_t dense) {
  if (c.attr<int64_t>(f.group.sparse_count) != f.sparse || dense != f.dense ||
      std::ssize(c.attr<DTypes>(f.group.split_types)) != f.ragged) {
    return InvalidArgument("the attributes differ in their counts of features");
  }
  TFN_RETURN_IF_ERROR(CheckLength(c, f.group.keys, f.sparse));
  TFN_RETURN_IF_ERROR(CheckLength(c, f.group.keys + 1, f.dense));
  TFN_RETURN_IF_ERROR(CheckLength(c, f.group.keys + 2, f.ragged));
  for (int i = 0; i < f.dense; ++i) {
    const PartialShape& shape = f.shapes[i];
    const bool is_padded =
        !f.has_steps && shape.rank() > 0 && shape.dim(0) == kUnknown;
    const DimsView unit = DimsView(shape.dims()).subspan(is_padded ? 1 : 0);
    if (!shape.has_rank() || !CheckShape(unit).ok() ||
        (is_padded && NumElements(unit) == 0)) {
      return InvalidArgument("a dense feature cannot have the shape ", shape);
    }
    if (f.has_steps) continue;
    const int64_t given = c.shape(defaults + i).num_elements();
    if (given != kUnknown &&
        (is_padded ? given != 1 : given != 0 && given != NumElements(unit))) {
      return InvalidArgument("a default value of shape ", c.shape(defaults + i),
                             " does not fit a feature of shape ", shape);
    }
  }
  return absl::OkStatus();
}

void InferGroup(const PartialShape& batch, const Features& f, ValueInfo* out) {
  const auto batched = [&](const Dims& inner) -> PartialShape {
    if (!batch.has_rank()) return {};
    Dims shape = batch.dims();
    shape.insert(shape.end(), inner.begin(), inner.end());
    return shape;
  };
  const int64_t rank =
      batch.has_rank() ? batch.rank() + 1 + f.has_steps : kUnknown;
  for (int i = 0; i < f.sparse; ++i) {
    out[i].shape = Dims{kUnknown, rank};
    out[f.sparse + i].shape = Dims{kUnknown};
    out[2 * f.sparse + i].shape = Dims{rank};
  }
  for (int i = 0; i < f.dense; ++i) {
    Dims inner = f.shapes[i].dims();
    if (f.has_steps) {
      inner.insert(inner.begin(), kUnknown);
      out[f.dense_start() + f.dense + i].shape = batch;
    }
    out[f.dense_start() + i].shape = batched(inner);
  }
  for (int i = f.ragged_start(); i < f.size(); ++i)
    out[i].shape = Dims{kUnknown};
  for (int i = 0; i < f.ragged && batch.is_known(); ++i) {
    out[f.ragged_start() + f.ragged + i].shape = Dims{batch.num_elements() + 1};
  }
}

absl::Status CheckBatch(const InferContext& c) {
  if (c.shape(0).rank() > 1) {
    return InvalidArgument(
        "`serialized` must be a scalar or a vector, but has ", "shape ",
        c.shape(0));
  }
  if (c.shape(1).num_elements() == 0 || !c.shape(0).is_known()) {
    return absl::OkStatus();
  }
  return CheckLength(c, 1, c.shape(0).num_elements());
}

absl::Status InferExample(InferContext& c) {
  TFN_RETURN_IF_ERROR(CheckBatch(c));
  const Features f(c.node(), kExample);
  TFN_RETURN_IF_ERROR(
      CheckGroup(c, f, kExampleDefaults, c.num_inputs() - kExampleDefaults));
  InferGroup(c.shape(0), f, c.outputs().data());
  return absl::OkStatus();
}

absl::Status InferSequenceExample(InferContext& c) {
  TFN_RETURN_IF_ERROR(CheckBatch(c));
  const Features context(c.node(), kContext), lists(c.node(), kLists);
  const int64_t dense = std::ssize(c.attr<DTypes>("feature_list_dense_types"));
  TFN_RETURN_IF_ERROR(CheckGroup(c, context, kContextDefaults,
                                 c.num_inputs() - kContextDefaults));
  TFN_RETURN_IF_ERROR(CheckGroup(
      c, lists, kContextDefaults,
      dense == c.attr<int64_t>("Nfeature_list_dense") ? dense : kUnknown));
  TFN_RETURN_IF_ERROR(CheckLength(c, kMayBeMissing, dense));
  InferGroup(c.shape(0), context, c.outputs().data());
  InferGroup(c.shape(0), lists, c.outputs().data() + context.size());
  return absl::OkStatus();
}

// Sets the outputs from `first` on.
absl::Status RunGroup(HostOp& op, const Features& f, int first, int defaults) {
  if (f.size() == 0) return absl::OkStatus();
  const int dense = first + f.dense_start(), ragged = first + f.ragged_start();
  std::vector<FeatureColumn> columns;
  columns.reserve(f.sparse + f.dense + f.ragged);
  for (int input = f.group.keys;
       int output : {first + f.sparse, dense, ragged}) {
    for (const std::string& key : op.strings(input++)) {
      columns.push_back({key, FeatureValues(op.inferred(output++).dtype)});
    }
  }
  ExampleBatch batch(op);
  TFN_RETURN_IF_ERROR(batch.Read(f.group.map, absl::MakeSpan(columns)));
  const FeatureColumn* column = columns.data();
  for (int i = first; i < first + f.sparse; ++i, ++column) {
    TFN_RETURN_IF_ERROR(op.Output(i, batch.SparseIndices(*column)));
    TFN_RETURN_IF_ERROR(op.Output(i + f.sparse, batch.Flat(*column)));
    op.outputs()[i + 2 * f.sparse] = batch.SparseShape(*column);
  }
  for (int i = 0; i < f.dense; ++i, ++column) {
    const DimsView shape = f.shapes[i].dims();
    TFN_RETURN_IF_ERROR(op.Output(
        dense + i, f.has_steps
                       ? batch.DenseSteps(*column, shape,
                                          op.elements<bool>(kMayBeMissing)[i])
                       : batch.Dense(*column, shape, op.input(defaults + i))));
    if (!f.has_steps) continue;
    TFN_RETURN_IF_ERROR(
        op.Output(dense + f.dense + i, batch.StepCounts(*column)));
  }
  for (int i = ragged; i < ragged + f.ragged; ++i, ++column) {
    TFN_RETURN_IF_ERROR(op.Output(i, batch.Flat(*column)));
    if (f.has_steps) {
      TFN_RETURN_IF_ERROR(op.OutputInts(i + f.ragged, column->steps));
    }
    TFN_RETURN_IF_ERROR(
        op.OutputInts(i + (1 + f.has_steps) * f.ragged, column->splits));
  }
  return absl::OkStatus();
}

absl::Status RunExample(HostOp& op) {
  return RunGroup(op, {op.node(), kExample}, 0, kExampleDefaults);
}

absl::Status RunSequenceExample(HostOp& op) {
  const Features context(op.node(), kContext);
  TFN_RETURN_IF_ERROR(RunGroup(op, context, 0, kContextDefaults));
  return RunGroup(op, {op.node(), kLists}, context.size(), kContextDefaults);
}

// ---- Builders

Value Keys(absl::Span<const std::string> keys) {
  return Constant(Tensor::Vector(keys));
}

// Builders take no lists of dtypes or shapes. So these are TensorFlow's numbers
// for the dtypes, and the rank and then the sizes of each shape.
DTypes DTypesOf(DimsView numbers) {
  DTypes dtypes;
  for (const int64_t number : numbers) {
    dtypes.push_back(DTypeFromNumber(number).value_or(DType::kInvalid));
  }
  return dtypes;
}

Shapes ShapesOf(DimsView numbers) {
  Shapes shapes;
  while (!numbers.empty()) {
    const DimsView sizes = numbers.subspan(1, numbers[0]);
    shapes.emplace_back(sizes);
    numbers.remove_prefix(1 + sizes.size());
  }
  return shapes;
}

void AddAttrs(const Group& group, DimsView sparse, DimsView shapes,
              DimsView ragged, DimsView splits, std::vector<NamedAttr>& attrs) {
  attrs.insert(attrs.end(), {{group.sparse_count, std::ssize(sparse)},
                             {group.sparse_types, DTypesOf(sparse)},
                             {group.dense_shapes, ShapesOf(shapes)},
                             {group.ragged_types, DTypesOf(ragged)},
                             {group.split_types, DTypesOf(splits)}});
}

absl::StatusOr<Values> ParseExample(AuxSpan inputs, DimsView sparse,
                                    DimsView shapes, DimsView ragged,
                                    DimsView splits) {
  std::vector<NamedAttr> attrs;
  AddAttrs(kExample, sparse, shapes, ragged, splits, attrs);
  return ApplyN("ParseExampleV2", inputs, attrs);
}

absl::StatusOr<Values> ParseSequenceExample(
    AuxSpan inputs, DimsView sparse, DimsView shapes, DimsView ragged,
    DimsView splits, DimsView list_sparse, DimsView list_shapes,
    DimsView list_ragged, DimsView list_splits, DimsView list_dense) {
  std::vector<NamedAttr> attrs = {
      {"Nfeature_list_dense", std::ssize(list_dense)},
      {"feature_list_dense_types", DTypesOf(list_dense)}};
  AddAttrs(kContext, sparse, shapes, ragged, splits, attrs);
  AddAttrs(kLists, list_sparse, list_shapes, list_ragged, list_splits, attrs);
  return ApplyN("ParseSequenceExampleV2", inputs, attrs);
}

Value ParseDenseFeature(const Aux& serialized, std::string_view key,
                        const PartialShape& shape, DType dtype,
                        const std::optional<Convertible>& fallback) {
  const bool is_padded = shape.rank() > 0 && shape.dim(0) == kUnknown;
  const Value given = fallback ? fallback->As(dtype)
                               : Zeros(is_padded ? Dims{} : Dims{0}, dtype);
  const Value none = Keys({});
  return Apply("ParseExampleV2",
               {serialized, none, none, Keys({std::string(key)}), none, given},
               {{"dense_shapes", Shapes{shape}}});
}

absl::StatusOr<Values> ParseSparseFeature(const Aux& serialized,
                                          std::string_view key, DType dtype) {
  const Value none = Keys({});
  return ApplyN("ParseExampleV2",
                {serialized, none, Keys({std::string(key)}), none, none},
                {{"num_sparse", 1}, {"sparse_types", DTypes{dtype}}});
}

void Declare(const Group& group, OpDef& op) {
  op.attrs.insert(op.attrs.end(), {{group.sparse_count, 0},
                                   {group.sparse_types, DTypes()},
                                   {group.dense_shapes, Shapes()},
                                   {group.ragged_types, DTypes()},
                                   {group.split_types, DTypes()}});
  op.types.insert(op.types.end(), {{group.sparse_types, kFeatureDTypes},
                                   {group.ragged_types, kFeatureDTypes},
                                   {group.split_types, kIndices}});
}

const Registration kExamples([] {
  OpDef example = {
      .name = "ParseExampleV2",
      .signature =
          "serialized: string, names: string, sparse_keys: string, "
          "dense_keys: string, ragged_keys: string, dense_defaults: *Tdense -> "
          "sparse_indices: num_sparse*int64, sparse_values: *sparse_types, "
          "sparse_shapes: num_sparse*int64, dense_values: *Tdense, "
          "ragged_values: *ragged_value_types, "
          "ragged_row_splits: *ragged_split_types",
      .types = {{"Tdense", kFeatureDTypes}},
      .infer = InferExample,
      .run_on_host = HostKernel(RunExample),
      .batch = BatchRowByRow};
  Declare(kExample, example);
  RegisterOp(std::move(example));
  RegisterBuilder("parse_example", ParseExample);

  OpDef sequence = {
      .name = "ParseSequenceExampleV2",
      .signature =
          "serialized: string, debug_name: string, "
          "context_sparse_keys: string, context_dense_keys: string, "
          "context_ragged_keys: string, feature_list_sparse_keys: string, "
          "feature_list_dense_keys: string, feature_list_ragged_keys: string, "
          "feature_list_dense_missing_assumed_empty: bool, "
          "context_dense_defaults: *Tcontext_dense -> "
          "context_sparse_indices: Ncontext_sparse*int64, "
          "context_sparse_values: *context_sparse_types, "
          "context_sparse_shapes: Ncontext_sparse*int64, "
          "context_dense_values: *Tcontext_dense, "
          "context_ragged_values: *context_ragged_value_types, "
          "context_ragged_row_splits: *context_ragged_split_types, "
          "feature_list_sparse_indices: Nfeature_list_sparse*int64, "
          "feature_list_sparse_values: *feature_list_sparse_types, "
          "feature_list_sparse_shapes: Nfeature_list_sparse*int64, "
          "feature_list_dense_values: *feature_list_dense_types, "
          "feature_list_dense_lengths: Nfeature_list_dense*int64, "
          "feature_list_ragged_values: *feature_list_ragged_value_types, "
          "feature_list_ragged_outer_splits: *feature_list_ragged_split_types, "
          "feature_list_ragged_inner_splits: *feature_list_ragged_split_types",
      .types = {{"Tcontext_dense", kFeatureDTypes},
                {"feature_list_dense_types", kFeatureDTypes}},
      .attrs = {{"Nfeature_list_dense", 0},
                {"feature_list_dense_types", DTypes()}},
      .infer = InferSequenceExample,
      .run_on_host = HostKernel(RunSequenceExample),
      .batch = BatchRowByRow};
  Declare(kContext, sequence);
  Declare(kLists, sequence);
  RegisterOp(std::move(sequence));
  RegisterBuilder("parse_sequence_example", ParseSequenceExample);

  RegisterApi(
      {.names = "tf::parse_dense_feature",
       .parameters = "serialized, key, shape, dtype, default_value=None",
       .doc = "A feature of a serialized Example, or of a vector of them, as "
              "Python's `FixedLenFeature` gives it. If the first size of "
              "`shape` is unknown, rows are padded with `default_value`."},
      ParseDenseFeature);
  RegisterApi(
      {.names = "tf::parse_sparse_feature",
       .parameters = "serialized, key, dtype",
       .doc = "A feature of any length, as Python's `VarLenFeature` gives it.",
       .results = "tf::SparseFeature: indices, values, dense_shape"},
      ParseSparseFeature);
});

}  // namespace
}  // namespace tfn
