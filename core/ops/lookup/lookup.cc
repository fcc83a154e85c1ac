#include "core/ops/lookup/lookup.h"

#include <filesystem>
#include <system_error>

#include "core/formats/byte_source.h"
#include "core/ops/kit/host_op.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/lookup/rows.h"
#include "core/trace/expand_context.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

using Kind = Table::Kind;

constexpr std::string_view kHandlePort = "table_handle";

// A hash and a probe cost about as much as this many elements of plain work.
constexpr int64_t kWorkOfKey = 16;

absl::Status InferTable(InferContext& c) {
  c.output().object = &Table::kTag;
  return absl::OkStatus();
}

absl::Status MakeTable(HostOp& c, Kind kind) {
  Table::Type type = {.kind = kind,
                      .value_dtype = c.attr<DType>("value_dtype")};
  if (c.node().op->FindAttr("value_shape") >= 0) {
    const auto& shape = c.attr<PartialShape>("value_shape");
    if (!shape.is_known())
      return InvalidArgument("value_shape must be known, but is ", shape);
    type.value_shape = shape.dims();
  }
  if (kind == Kind::kDense) {
    type.empty_key = c.input(0);
    type.deleted_key = c.input(1);
    type.initial_buckets = c.attr<int64_t>("initial_num_buckets");
    type.max_load = c.attr<double>("max_load_factor");
  }
  type.key_dtype =
      kind == Kind::kDense ? c.input(0).dtype() : c.attr<DType>("key_dtype");
  return c.Output(0, Table::New(std::move(type)));
}

// The op of this name makes one table for a whole file, and its anonymous form
// one on each run.
void DefineMakers(std::string_view name, std::string_view anonymous,
                  std::string_view old, Kind kind, std::vector<AttrDef> attrs) {
  attrs.emplace_back("value_dtype", AttrKind::kDType);
  if (kind != Kind::kDense) attrs.emplace_back("key_dtype", AttrKind::kDType);
  OpDef op = {
      .name = anonymous,
      .signature = kind == Kind::kDense ? "empty_key: key_dtype, deleted_key: "
                                          "key_dtype -> table_handle: resource"
                                        : "-> table_handle: resource",
      .attrs = std::move(attrs),
      .effect = Effect::kReads,
      .infer = InferTable,
      .run_on_host =
          HostKernel([kind](HostOp& c) { return MakeTable(c, kind); }),
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  };
  RegisterOp(op);
  op.name = name;
  op.attrs.insert(op.attrs.end(), {{"container", ""},
                                   {"shared_name", ""},
                                   {"use_node_name_sharing", false}});
  RegisterOp(op);
  if (old.empty()) return;
  op.name = old;
  RegisterOp(op);
}

// Registers an op whose first input is a table. TensorFlow 1's form of it has a
// reference to a string there, which is a handle too when it is loaded.
void Define(OpDef op, absl::Status (*run)(HostOp&, Table&),
            bool has_old_form = true) {
  op.run_on_host = HostKernel([run](HostOp& c) -> absl::Status {
    TFN_ASSIGN_OR_RETURN(Table* const table,
                         c.input(0).checked_object<Table>());
    if (c.num_inputs() > 1)
      TFN_RETURN_IF_ERROR(c.Step(c.input(1).num_elements() * kWorkOfKey));
    return run(c, *table);
  });
  if (!op.infer) op.infer = [](InferContext&) { return absl::OkStatus(); };
  if (!op.batch) op.batch = BatchRowByRow;
  op.gradient = NoGradient;
  const OpDef& current = RegisterOp(op);
  if (!has_old_form) return;
  RegisterExpansion(
      {.name = op.name.substr(0, op.name.size() - 2),
       .signature = op.signature,
       .attrs = op.attrs,
       .kind = op.kind},
      [&current](const ExpandContext& c) -> Expansion {
        std::vector<NamedAttr> attrs;
        for (const AttrDef& attr : current.attrs) {
          attrs.push_back(
              {attr.name, attr.kind == AttrKind::kInt
                              ? AttrValue(c.attr<int64_t>(attr.name))
                          : attr.kind == AttrKind::kDType
                              ? AttrValue(c.attr<DType>(attr.name))
                              : AttrValue(c.attr<std::string>(attr.name))});
        }
        return ApplyN(current, c.inputs(), attrs);
      });
}

absl::Status InferFind(InferContext& c) {
  const PartialShape& value = c.shape(0);
  if (c.input(0).object == nullptr || !value.has_rank() ||
      !c.shape(1).has_rank())
    return absl::OkStatus();
  return c.Output(lookup::ShapeOfMany(c.shape(1).dims(), value.dims()));
}

void BatchFind(BatchContext& c) {
  // One default must serve all keys.
  const PartialShape value = c.input(0).shape();
  if (c.is_batched(2) ||
      c.input(2).rank() != (value.has_rank() ? value.rank() : 0))
    return c.RowByRow();
  c.SetOutputs(c.Reapply(c.inputs()));
}

absl::Status RunExport(HostOp& c, Table& table) {
  const Table::Type& type = table.type();
  if (type.key_dtype != c.attr<DType>("Tkeys") ||
      type.value_dtype != c.attr<DType>("Tvalues")) {
    return TypeError("the table is from ", type.key_dtype, " to ",
                     type.value_dtype, ", not from ", c.attr<DType>("Tkeys"),
                     " to ", c.attr<DType>("Tvalues"));
  }
  TFN_ASSIGN_OR_RETURN(const Table::Entries entries, table.Export());
  TFN_RETURN_IF_ERROR(c.Output(0, entries.keys));
  return c.Output(1, entries.values);
}

absl::Status RunImport(HostOp& c, Table& table) {
  return table.Import({c.input(1), c.input(2)});
}

absl::Status RunImportFile(HostOp& c, Table& table) {
  std::error_code error;
  const std::string& path = c.scalar<std::string>(1);
  VocabularyFile file = {path,
                         c.attr<int64_t>("key_index"),
                         c.attr<int64_t>("value_index"),
                         c.attr<int64_t>("vocab_size"),
                         c.attr<std::string>("delimiter"),
                         c.attr<int64_t>("offset")};
  TFN_ASSIGN_OR_RETURN(ByteSource source, ByteSource::Open(path));
  TFN_ASSIGN_OR_RETURN(const Table::Entries entries,
                       ReadVocabulary(std::move(source), file, table.type()));
  // The process may be in another folder when it saves the table.
  file.path = std::filesystem::absolute(path, error);
  return Prefixed(path, table.Import(entries, std::move(file)));
}

Value ValueForTable(const Value& value) {
  if (!value.is_symbolic() || Trace::Current() == nullptr) return value;
  const absl::StatusOr<Tensor> known = Trace::Current()->Evaluate(value);
  if (known.ok()) return *known;
  return Prefixed(
      "a table is made once, while the function is traced, and cannot take "
      "this tensor",
      known.status());
}

const Registration kRegistration([] {
  const AttrDef value_shape = {"value_shape", PartialShape::Scalar()};
  DefineMakers("HashTableV2", "AnonymousHashTable", "HashTable", Kind::kStatic,
               {});
  DefineMakers("MutableHashTableV2", "AnonymousMutableHashTable",
               "MutableHashTable", Kind::kMutable, {});
  DefineMakers("MutableHashTableOfTensorsV2",
               "AnonymousMutableHashTableOfTensors",
               "MutableHashTableOfTensors", Kind::kMutable, {value_shape});
  DefineMakers("MutableDenseHashTableV2", "AnonymousMutableDenseHashTable", "",
               Kind::kDense,
               {value_shape,
                {"initial_num_buckets", Table::Type().initial_buckets},
                {"max_load_factor", Table::Type().max_load}});

  Define({.name = "LookupTableFindV2",
          .signature = "table_handle: resource, keys: Tin, default_value: Tout "
                       "-> values: Tout",
          .effect = Effect::kReads,
          .infer = InferFind,
          .batch = BatchFind},
         [](HostOp& c, Table& table) {
           return c.Output(0, table.Find(c.input(1), c.input(2)));
         });
  Define({.name = "LookupTableSizeV2",
          .signature = "table_handle: resource -> size: int64",
          .effect = Effect::kReads,
          .infer = InferScalars},
         [](HostOp& c, Table& table) {
           return c.Output(0, Tensor::Scalar(table.size()));
         });
  Define({.name = "LookupTableExportV2",
          .signature = "table_handle: resource -> keys: Tkeys, values: Tvalues",
          .attrs = {{"Tkeys", AttrKind::kDType}, {"Tvalues", AttrKind::kDType}},
          .effect = Effect::kReads},
         RunExport);
  constexpr std::string_view kTakesEntries =
      "table_handle: resource, keys: Tin, values: Tout ->";
  Define({.name = "LookupTableInsertV2",
          .signature = kTakesEntries,
          .effect = Effect::kWrites},
         [](HostOp& c, Table& table) {
           return table.Insert({c.input(1), c.input(2)});
         });
  Define(
      {.name = "LookupTableRemoveV2",
       .signature = "table_handle: resource, keys: Tin ->",
       .effect = Effect::kWrites},
      [](HostOp& c, Table& table) { return table.Remove(c.input(1)); },
      /*has_old_form=*/false);
  Define({.name = "LookupTableImportV2",
          .signature = kTakesEntries,
          .effect = Effect::kWrites},
         RunImport);
  Define({.name = "InitializeTableV2",
          .signature = "table_handle: resource, keys: Tkey, values: Tval ->",
          .effect = Effect::kWrites},
         RunImport);
  Define({.name = "InitializeTableFromTextFileV2",
          .signature = "table_handle: resource, filename: string ->",
          .attrs = {{"key_index", AttrKind::kInt},
                    {"value_index", AttrKind::kInt},
                    {"vocab_size", -1},
                    {"delimiter", "\t"},
                    {"offset", 0}},
          .effect = Effect::kWrites,
          .kind = OpKind::kReadsAsset,
          .infer = [](InferContext& c) { return c.CheckScalar(1); }},
         RunImportFile);

  RegisterBuilder("table_find",
                  [](const Aux& table, const Aux& keys, const Aux& fallback) {
                    return TableFind(table, keys, fallback);
                  });
  RegisterBuilder("table_find_or_hash",
                  [](const Aux& table, const Aux& keys, int64_t buckets) {
                    return TableFindOrHash(table, keys, buckets);
                  });
  RegisterBuilder("table_size",
                  [](const Aux& table) { return TableSize(table); });
  RegisterBuilder("table_insert",
                  [](const Aux& table, const Aux& keys, const Aux& values) {
                    return TableInsert(table, keys, values);
                  });
  RegisterBuilder("table_remove", [](const Aux& table, const Aux& keys) {
    return TableRemove(table, keys);
  });
});

}  // namespace

bool DeclaresTable(const OpDef& op) {
  return !op.outputs.empty() && op.outputs[0].name == kHandlePort &&
         op.FindAttr("shared_name") >= 0;
}

bool TakesTable(const OpDef& op) {
  return !op.inputs.empty() && op.inputs[0].name == kHandlePort;
}

bool FillsTable(const OpDef& op) {
  return op.name.starts_with("InitializeTable") ||
         op.name.starts_with("LookupTableImport");
}

Value DeclareTable(const Table::Type& type, std::string_view shared_name) {
  std::vector<NamedAttr> attrs = {{"value_dtype", type.value_dtype},
                                  {"shared_name", std::string(shared_name)}};
  if (type.kind == Kind::kDense || !type.value_shape.empty())
    attrs.push_back({"value_shape", PartialShape(type.value_shape)});
  if (type.kind == Kind::kDense) {
    attrs.push_back({"initial_num_buckets", type.initial_buckets});
    attrs.push_back({"max_load_factor", type.max_load});
    return Apply("MutableDenseHashTableV2", {type.empty_key, type.deleted_key},
                 attrs);
  }
  attrs.push_back({"key_dtype", type.key_dtype});
  return Apply(type.kind == Kind::kStatic ? "HashTableV2"
               : type.value_shape.empty() ? "MutableHashTableV2"
                                          : "MutableHashTableOfTensorsV2",
               {}, attrs);
}

absl::Status ImportTable(const Value& table, const Value& keys,
                         const Value& values) {
  return ApplyN("LookupTableImportV2", {table, keys, values}).status();
}

absl::Status ImportTable(const Value& table, const VocabularyFile& file,
                         const Value& path) {
  return ApplyN("InitializeTableFromTextFileV2", {table, path},
                {{"key_index", file.key_index},
                 {"value_index", file.value_index},
                 {"vocab_size", file.size},
                 {"delimiter", file.delimiter},
                 {"offset", file.offset}})
      .status();
}

absl::StatusOr<Values> ExportTable(const Value& table,
                                   const Table::Type& type) {
  TFN_ASSIGN_OR_RETURN(Values parts, ApplyN("LookupTableExportV2", {table},
                                            {{"Tkeys", type.key_dtype},
                                             {"Tvalues", type.value_dtype}}));
  if (parts[0].is_eager()) return parts;
  const bool is_dense = type.kind == Kind::kDense;
  parts[0] = EnsureShape(
      parts[0], is_dense ? Dims{kUnknown, type.empty_key.num_elements()}
                         : Dims{kUnknown});
  parts[1] = EnsureShape(
      parts[1], is_dense ? Dims{kUnknown, NumElements(type.value_shape)}
                         : lookup::ShapeOfMany({kUnknown}, type.value_shape));
  TFN_RETURN_IF_ERROR(StatusOf(parts));
  return parts;
}

Value NewTable(Table::Type type, const Value& empty_key,
               const Value& deleted_key) {
  if (type.kind == Kind::kDense) {
    TFN_ASSIGN_OR_RETURN(type.empty_key, ValueForTable(empty_key).ToHost());
    TFN_ASSIGN_OR_RETURN(type.deleted_key, ValueForTable(deleted_key).ToHost());
    if (type.empty_key.dtype() != type.key_dtype ||
        type.deleted_key.dtype() != type.key_dtype)
      return TypeError("empty_key and deleted_key must be ", type.key_dtype);
  }
  TFN_ASSIGN_OR_RETURN(Tensor handle, Table::New(std::move(type)));
  return handle;
}

absl::Status FillTable(const Value& table, const Value& keys,
                       const Value& values) {
  const Values known = {ValueForTable(keys), ValueForTable(values)};
  {
    const UnrecordedScope at_once;
    TFN_RETURN_IF_ERROR(ImportTable(table, known[0], known[1]));
  }
  const auto varies = [](const Value& x) {
    return x.is_symbolic() && !x.static_value();
  };
  // A later call that computes other entries must fail.
  return varies(keys) || varies(values) ? ImportTable(table, keys, values)
                                        : absl::OkStatus();
}

absl::Status FillTable(const Value& table, const VocabularyFile& file) {
  const UnrecordedScope at_once;
  return ImportTable(table, file, Tensor::Scalar(file.path));
}

Value TableFind(const Value& table, const Value& keys, const Value& fallback) {
  return Apply("LookupTableFindV2", {table, keys, fallback});
}

Value TableFindOrHash(const Value& table, const Value& keys, int64_t buckets) {
  const bool is_text = keys.dtype() == DType::kString;
  const Value none = Tensor::Scalar(int64_t{-1});
  const Value ids =
      TableFind(table, is_text ? keys : Cast(keys, DType::kInt64), none);
  const Value hashes = Apply("StringToHashBucketFast",
                             {is_text ? keys : Apply("AsString", {keys})},
                             {{"num_buckets", buckets}});
  return Select(Apply("NotEqual", {ids, none}), ids, hashes + TableSize(table));
}

Value TableSize(const Value& table) {
  return Apply("LookupTableSizeV2", {table});
}

absl::Status TableInsert(const Value& table, const Value& keys,
                         const Value& values) {
  return ApplyN("LookupTableInsertV2", {table, keys, values}).status();
}

absl::Status TableRemove(const Value& table, const Value& keys) {
  return ApplyN("LookupTableRemoveV2", {table, keys}).status();
}

}  // namespace tfn
