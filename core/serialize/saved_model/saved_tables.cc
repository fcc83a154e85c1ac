#include "core/serialize/saved_model/saved_tables.h"

#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_replace.h"
#include "core/files/file.h"
#include "core/formats/byte_source.h"
#include "core/ops/lookup/lookup.h"
#include "core/serialize/saved_model/nest_proto.h"
#include "core/tensor/elements.h"
#include "core/trace/separate_trace.h"

namespace tfn {
namespace {

using enum SavedObject::Kind;
using Nest = SavedNest::Kind;

void AddUnnamedTables(ObjectGraph& graph) {
  absl::flat_hash_set<const void*> known;
  for (const SavedObject& object : graph.objects)
    known.insert(object.value.identity());
  std::vector<Tensor> unnamed;
  for (const SavedTrace& trace : graph.traces) {
    for (const Value& capture : trace.function->closure().captures) {
      if (capture.is_eager() &&
          capture.tensor().object_if<Table>() != nullptr &&
          known.insert(capture.tensor().identity()).second) {
        unnamed.push_back(capture.tensor());
      }
    }
  }
  if (unnamed.empty()) return;
  std::string name = "_tables";
  while (graph.objects[0].Find(name) >= 0) name += "_";
  const int list = graph.Add(0, name, {kList});
  for (size_t i = 0; i < unnamed.size(); ++i)
    graph.Add(list, absl::StrCat(i), {.kind = kResource, .value = unnamed[i]});
}

// Whether TensorFlow would fill the table from its file just as it is now. The
// file may have changed or gone; and TensorFlow takes a byte-order mark for
// part of the first word, and knows no blank line or lone CR.
bool SourceServes(const Table& table, const Table::Entries& held) {
  if (table.source() == nullptr) return false;
  const absl::StatusOr<std::string> bytes =
      ReadRegularFile(table.source()->path, {.max_file_bytes = INT64_MAX});
  if (!bytes.ok()) return false;
  const std::string text = absl::StrReplaceAll(*bytes, {{"\r\n", "\n"}});
  if (text.empty() || text.starts_with("\xef\xbb\xbf") ||
      text.starts_with('\n') || text.find("\n\n") != text.npos ||
      text.find('\r') != text.npos) {
    return false;
  }
  const absl::StatusOr<Table::Entries> read =
      ReadVocabulary(ByteSource::Of(*bytes, table.source()->path),
                     *table.source(), table.type());
  return read.ok() && SameBits(read->keys, held.keys) &&
         SameBits(read->values, held.values);
}

class TableWriter {
 public:
  TableWriter(ObjectGraph& graph, int object)
      : graph_(graph),
        object_(object),
        handle_(graph.objects[object].value),
        table_(handle_.object<Table>()) {}

  absl::StatusOr<TableFunctions> Write() {
    TableFunctions functions;
    TFN_ASSIGN_OR_RETURN(functions.create, Create());
    TFN_ASSIGN_OR_RETURN(functions.initialize, Initialize());
    graph_.objects[object_].children.push_back(
        {std::string(kCreateChild), functions.create});
    graph_.objects[object_].children.push_back(
        {std::string(kInitializeChild), functions.initialize});
    if (table_.is_static()) return functions;
    TFN_ASSIGN_OR_RETURN(functions.save, Save());
    TFN_ASSIGN_OR_RETURN(functions.restore, Restore());
    return functions;
  }

 private:
  static SavedNest SpecOf(const Value& value) {
    return {.kind = Nest::kSpec, .spec = value.spec()};
  }

  // Returns the function's object.
  int Add(const ConcreteFunctionPtr& function, SavedNest outputs) {
    SavedNest inputs = CallOfKeywords({Nest::kDict});
    SavedParameters parameters;
    for (size_t i = 0; i < function->num_arguments(); ++i) {
      parameters.positional.push_back(function->argument_name(i));
      inputs.parts[0].parts.push_back({Nest::kSpec, static_cast<int64_t>(i), 0,
                                       function->argument_name(i),
                                       function->argument_specs()[i]});
    }
    parameters.input_signature = inputs.parts[0];
    // TensorFlow wants those that save and restore to be concrete.
    graph_.objects.push_back(
        {.kind = function->num_arguments() > 0 ? kConcreteFunction : kFunction,
         .traces = {static_cast<int>(graph_.traces.size())},
         .parameters = parameters,
         .keywords = parameters.positional,
         .max_positional = std::ssize(parameters.positional)});
    graph_.traces.push_back(
        {"", std::move(inputs), std::move(outputs), function});
    return static_cast<int>(graph_.objects.size()) - 1;
  }

  absl::StatusOr<int> Create() {
    SeparateTrace trace("create_table");
    // TensorFlow cannot fill a static table with nothing.
    Table::Type type = table_.type();
    if (table_.is_static() && table_.is_filled() && table_.size() == 0)
      type.kind = Table::Kind::kMutable;
    const Value table = DeclareTable(type, absl::StrCat("table_", object_));
    TFN_RETURN_IF_ERROR(table.status());
    TFN_ASSIGN_OR_RETURN(const ConcreteFunctionPtr function,
                         trace.Finish({table}));
    return Add(function, SpecOf(IntConstant(0)));
  }

  // The tensor that stands for the asset at `path`.
  Tensor AssetAt(const std::string& path) {
    int asset = 0;
    for (std::error_code error; asset < std::ssize(graph_.objects); ++asset) {
      const SavedObject& object = graph_.objects[asset];
      if (object.kind == kAsset &&
          std::filesystem::equivalent(object.text, path, error))
        break;
    }
    if (asset == std::ssize(graph_.objects))
      graph_.objects.push_back({.kind = kAsset, .text = path});
    graph_.objects[object_].children.push_back({"_filename", asset});
    Tensor& value = graph_.objects[asset].value;
    if (!value) value = Tensor::Scalar(path);
    return value;
  }

  absl::StatusOr<int> Initialize() {
    SeparateTrace trace("fill_table");
    Tensor asset;
    if (table_.is_static() && table_.is_filled()) {
      TFN_ASSIGN_OR_RETURN(const Table::Entries entries, table_.List());
      if (SourceServes(table_, entries)) asset = AssetAt(table_.source()->path);
      TFN_RETURN_IF_ERROR(
          asset ? ImportTable(handle_, *table_.source(),
                              trace->AddArgument(TensorSpec::Of(asset)))
                : ImportTable(handle_, entries.keys, entries.values));
    }
    const Value done = IntConstant(1);
    TFN_ASSIGN_OR_RETURN(Closure closure, trace->Finish({done}));
    // A trace would copy the path into its graph, and so it was an argument.
    if (asset) closure.captures.insert(closure.captures.begin(), asset);
    return Add(std::make_shared<const ConcreteFunction>(std::move(closure)),
               SpecOf(done));
  }

  absl::StatusOr<int> Save() {
    SeparateTrace trace("save_table");
    const Value key = trace->AddArgument(
        {DType::kString, PartialShape::Scalar()}, "checkpoint_key");
    TFN_ASSIGN_OR_RETURN(const Values parts,
                         ExportTable(handle_, table_.type()));
    const auto text = [](const char* chars) {
      return Constant(Tensor::Scalar(std::string(chars)));
    };
    Values results;
    SavedNest outputs = {Nest::kList};
    for (size_t i = 0; i < parts.size(); ++i) {
      const Values fields = {
          Apply("StringJoin", {key, text(i == 0 ? "-keys" : "-values")}),
          text(""), parts[i]};
      TFN_RETURN_IF_ERROR(StatusOf(fields));
      results.insert(results.end(), fields.begin(), fields.end());
      outputs.parts.push_back(
          {.kind = Nest::kDict,
           .keys = {"name", "slice_spec", "tensor"},
           .parts = {SpecOf(fields[0]), SpecOf(fields[1]), SpecOf(fields[2])}});
    }
    TFN_ASSIGN_OR_RETURN(const ConcreteFunctionPtr function,
                         trace.Finish(results));
    return Add(function, std::move(outputs));
  }

  absl::StatusOr<int> Restore() {
    SeparateTrace trace("restore_table");
    const Value keys = trace->AddArgument({table_.type().key_dtype}, "keys");
    const Value values =
        trace->AddArgument({table_.type().value_dtype}, "values");
    TFN_RETURN_IF_ERROR(ImportTable(handle_, keys, values));
    const Value done = IntConstant(1);
    TFN_ASSIGN_OR_RETURN(const ConcreteFunctionPtr function,
                         trace.Finish({done}));
    return Add(function, SpecOf(done));
  }

  ObjectGraph& graph_;
  const int object_;
  const Tensor handle_;
  const Table& table_;
};

}  // namespace

absl::StatusOr<std::map<int, TableFunctions>> AddTableFunctions(
    ObjectGraph& graph) {
  AddUnnamedTables(graph);
  std::map<int, TableFunctions> functions;
  for (int i = 0; i < std::ssize(graph.objects); ++i) {
    if (graph.objects[i].kind != kResource) continue;
    const Tensor& handle = graph.objects[i].value;
    if (handle.object_if<Table>() == nullptr) {
      return FailedPrecondition("cannot save `",
                                ObjectPaths(graph.objects).Of(i), "`: it is ",
                                TensorSpec::Of(handle).ToString(),
                                ", which only a checkpoint can hold");
    }
    TFN_ASSIGN_OR_RETURN(functions[i], TableWriter(graph, i).Write());
  }
  return functions;
}

}  // namespace tfn
