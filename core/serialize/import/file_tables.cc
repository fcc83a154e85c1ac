#include "core/serialize/import/file_tables.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "core/files/pinned_file.h"
#include "core/ops/lookup/lookup.h"
#include "core/serialize/import/importer.h"
#include "core/serialize/import/library.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

absl::Status Refusal(const wire::NodeDef& node, std::string_view what) {
  return UnsupportedError(
      {absl::StrCat(what, ", for the op ", Quoted(node.op()), " (node ",
                    Quoted(node.name()), ")")});
}

// Eager forms of all the values, or nullopt if one is not known.
std::optional<Values> Known(ValueSpan values) {
  Values known;
  for (const Value& value : values) {
    Tensor tensor = value.is_eager() ? value.tensor() : value.static_value();
    if (!tensor) return std::nullopt;
    known.emplace_back(std::move(tensor));
  }
  return known;
}

absl::StatusOr<Values> ApplyAtOnce(const OpDef& op, ValueSpan inputs,
                                   NamedAttrs attrs) {
  const UnrecordedScope at_once;
  return ApplyN(op, inputs, attrs);
}

const Table* TableIn(const Value& value) {
  return value.is_eager() ? value.tensor().object_if<Table>() : nullptr;
}

}  // namespace

void FileTables::AddAsset(const std::string& path,
                          std::shared_ptr<PinnedFile> pinned) {
  assets_[path] = std::move(pinned);
}

void FileTables::BindAsset(const wire::NodeDef& node, std::string path) {
  asset_nodes_[&node] = std::move(path);
}

// Equal for the nodes of one table, by TensorFlow's rules.
std::string FileTables::KeyOf(const wire::NodeDef& node) const {
  const auto attr = [&](std::string_view key) -> const wire::AttrValue& {
    const wire::AttrValue* const found = FindAttr(node.attr(), key);
    return found != nullptr ? *found : wire::AttrValue::default_instance();
  };
  std::string_view name = attr("shared_name").s();
  if (name.empty() && attr("use_node_name_sharing").b()) name = node.name();
  if (name.empty())
    return absl::StrCat("@", reinterpret_cast<uintptr_t>(&node));
  const std::string& container = attr("container").s();
  return absl::StrCat(container.size(), ":", container, name);
}

bool FileTables::Handles(const wire::NodeDef& node, const OpDef& op) const {
  return DeclaresTable(op) || TakesTable(op) || asset_nodes_.contains(&node);
}

absl::StatusOr<Values> FileTables::Declare(const wire::NodeDef& node,
                                           const OpDef& op, ValueSpan inputs,
                                           NamedAttrs attrs) {
  const std::optional<Values> known = Known(inputs);
  if (!known) return Refusal(node, "a table whose empty key is computed");
  TFN_ASSIGN_OR_RETURN(const Values fresh, ApplyAtOnce(op, *known, attrs));
  const std::string key = KeyOf(node);
  const std::scoped_lock lock(mutex_);
  const Tensor& handle =
      tables_.try_emplace(key, Declared{fresh[0].tensor(), node.name()})
          .first->second.handle;
  keys_[handle.identity()] = key;
  return Values{handle};
}

absl::StatusOr<Values> FileTables::ReadAsset(const wire::NodeDef& node,
                                             const OpDef& op, ValueSpan inputs,
                                             NamedAttrs attrs) {
  const std::optional<Values> known = Known(inputs);
  const Tensor path = known ? known->back().tensor() : Tensor();
  if (!path || inputs.size() != 2 || path.dtype() != DType::kString ||
      path.rank() != 0) {
    return Refusal(
        node, "a table that is filled from a path that is computed or fed");
  }
  const std::string& name = path.elements<std::string>()[0];
  const auto asset = assets_.find(name);
  if (asset == assets_.end()) {
    return Refusal(node,
                   absl::StrCat("a table that is filled from ", Quoted(name),
                                ", which is none of the model's assets"));
  }
  TFN_ASSIGN_OR_RETURN(const std::string current,
                       asset->second != nullptr
                           ? asset->second->Path()
                           : absl::StatusOr<std::string>(name));
  return ApplyAtOnce(op, {inputs[0], Tensor::Scalar(current)}, attrs);
}

absl::StatusOr<Values> FileTables::Apply(const wire::NodeDef& node,
                                         const OpDef& op, ValueSpan inputs,
                                         NamedAttrs attrs) {
  if (const auto asset = asset_nodes_.find(&node); asset != asset_nodes_.end())
    return Values{Constant(Tensor::Scalar(asset->second))};
  if (DeclaresTable(op)) return Declare(node, op, inputs, attrs);
  if (inputs.empty()) return ApplyN(op, inputs, attrs);
  if (inputs[0].is_symbolic() && inputs[0].is_variable()) {
    return Refusal(
        node,
        "a table that is an input, and whose contents only its SavedModel has");
  }
  if (op.kind == OpKind::kReadsAsset) return ReadAsset(node, op, inputs, attrs);
  const Table* const table = TableIn(inputs[0]);
  if (FillsTable(op) && table != nullptr && table->is_static()) {
    if (const std::optional<Values> known = Known(inputs))
      return ApplyAtOnce(op, *known, attrs);
  }
  return ApplyN(op, inputs, attrs);
}

std::vector<const wire::NodeDef*> FileTables::FillersOf(const Tensor& table) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(has_fillers_, true)) {
    for (const wire::NodeDef& node : graph_.nodes()) {
      const OpDef* const op = FindOp(node.op());
      if (op == nullptr || !FillsTable(*op) || node.input().empty()) continue;
      const absl::StatusOr<TensorName> name = TensorName::Parse(node.input(0));
      const int place = name.ok() ? graph_.Find(name->node) : -1;
      if (place >= 0) fillers_[KeyOf(graph_.nodes()[place])].push_back(&node);
    }
  }
  return fillers_[keys_[table.identity()]];
}

std::string FileTables::NameOf(const Tensor& table) {
  const std::scoped_lock lock(mutex_);
  return tables_[keys_[table.identity()]].node;
}

absl::Status FillTables(Importer& importer, const ConcreteFunction& function) {
  const auto fills = [](const Node& node) { return FillsTable(*node.op); };
  if (std::ranges::any_of(function.graph().nodes(), fills))
    return absl::OkStatus();
  std::vector<std::string> targets;
  for (const Value& capture : function.closure().captures) {
    const Table* const table = TableIn(capture);
    if (table == nullptr || table->is_filled()) continue;
    const std::vector<const wire::NodeDef*> fillers =
        importer.tables().FillersOf(capture.tensor());
    if (!fillers.empty()) targets.push_back("^" + fillers[0]->name());
  }
  if (targets.empty()) return absl::OkStatus();
  TFN_ASSIGN_OR_RETURN(const LoadedGraph init,
                       importer.Prune("init", {}, targets));
  const UnrecordedScope at_once;
  return init.function->Call({}).status();
}

}  // namespace tfn
