// Gives the variables and tables of a TensorFlow 1 model their values. Its
// restore op is never run, as ops that read files are not among ours: it is
// only searched for which key goes to which variable.

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "core/ops/lookup/table.h"
#include "core/serialize/checkpoint/object_proto.h"
#include "core/serialize/saved_model/graph_model.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/coding.h"
#include "core/serialize/wire/tensor_proto.h"

namespace tfn {
namespace {

bool WritesFirstInput(const wire::NodeDef& node) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"Assign", "Apply", "Scatter"},
      [&](std::string_view word) {
        return absl::StrContains(node.op(), word);
      });
}

const wire::AttrValue& AttrOf(const wire::NodeDef& node, std::string_view key) {
  const wire::AttrValue* const value = FindAttr(node.attr(), key);
  return value != nullptr ? *value : wire::AttrValue::default_instance();
}

}  // namespace

GraphModel::Output GraphModel::Source(const wire::NodeDef& node, int i) {
  Output found = i < node.input_size() ? Find(node.input(i)) : Output();
  Nodes passed;
  while (found.node != nullptr && found.node->op() == "Identity" &&
         found.node->input_size() > 0) {
    // The empty entry ends a cycle.
    const auto [known, is_new] = behind_identities_.try_emplace(found.node);
    if (!is_new) {
      found = known->second;
      break;
    }
    passed.push_back(found.node);
    found = Find(found.node->input(0));
  }
  for (const wire::NodeDef* each : passed) behind_identities_[each] = found;
  return found;
}

GraphModel::Nodes GraphModel::Needs(
    const wire::NodeDef* root, bool (*goes_past)(const wire::NodeDef&)) const {
  if (root == nullptr) return {};
  Nodes nodes = {root};
  absl::flat_hash_set<const wire::NodeDef*> seen = {root, nullptr};
  for (size_t next = 0; next < nodes.size(); ++next) {
    if (goes_past != nullptr && !goes_past(*nodes[next])) continue;
    for (const std::string& input : nodes[next]->input()) {
      const wire::NodeDef* const node = Find(input).node;
      if (seen.insert(node).second) nodes.push_back(node);
    }
  }
  return nodes;
}

Variable* GraphModel::VariableAt(const wire::NodeDef* node) const {
  const auto found = variables_.find(node);
  return found == variables_.end() ? nullptr
                                   : &found->second.object<Variable>();
}

absl::StatusOr<std::string_view> GraphModel::StringAt(Output constant, int i) {
  if (constant.node == nullptr || constant.node->op() != "Const") {
    return Unimplemented("its keys are not constants");
  }
  Tensor& tensor = strings_[constant.node];
  if (!tensor) {
    TFN_ASSIGN_OR_RETURN(
        tensor,
        DecodeTensor(AttrOf(*constant.node, "value").tensor(), allowance_));
  }
  if (tensor.dtype() != DType::kString || i >= tensor.num_elements()) {
    return InvalidArgument("node ", Quoted(constant.node->name()),
                           " has no string ", i);
  }
  return tensor.elements<std::string>()[i];
}

absl::Status GraphModel::RestoreVariables(Bundle& bundle) {
  using Place = std::pair<std::string_view, std::string_view>;  // Key and part.
  std::map<Place, std::vector<Variable*>> places;
  const wire::SaverDef& saver = source_.meta.saver_def();
  absl::flat_hash_set<const Variable*> placed;
  for (const wire::NodeDef* node : Needs(Find(saver.restore_op_name()).node)) {
    if (node->op() != "Assign" && node->op() != "AssignVariableOp") continue;
    Variable* const variable = VariableAt(Source(*node, 0).node);
    const Output value = Source(*node, 1);
    if (variable == nullptr || !placed.insert(variable).second ||
        value.node == nullptr || value.node->op() != "RestoreV2") {
      continue;
    }
    const auto word = [&](int input) {
      return StringAt(Source(*value.node, input), value.index);
    };
    const absl::StatusOr<std::string_view> key = word(1);
    const absl::StatusOr<std::string_view> part = key.ok() ? word(2) : key;
    TFN_RETURN_IF_ERROR(
        Prefixed("node " + Quoted(value.node->name()), part.status()));
    places[{*key, *part}].push_back(variable);
  }
  // What the restore op does not mention may be there under its own name.
  for (const wire::NodeDef& node : index_.nodes()) {
    Variable* const variable = VariableAt(&node);
    if (variable != nullptr && bundle.entries().contains(node.name()) &&
        placed.insert(variable).second) {
      places[{node.name(), ""}].push_back(variable);
    }
  }
  int64_t cut_out = 0;  // Of the tensor that is being read.
  std::string_view last_key;
  for (const auto& [place, variables] : places) {
    const auto& [key, part] = place;
    if (source_.options.allow_partial_checkpoint &&
        !bundle.entries().contains(key)) {
      continue;
    }
    TFN_ASSIGN_OR_RETURN(const Tensor value, bundle.ReadPart(key, part));
    if (std::exchange(last_key, key) != key) cut_out = 0;
    cut_out += part.empty() ? 0 : value.num_elements();
    if (cut_out > NumElements(bundle.entries().find(key)->second.shape)) {
      return DataLoss("the variables that are parts of ", Quoted(key),
                      " overlap");
    }
    for (Variable* variable : variables) {
      TFN_RETURN_IF_ERROR(
          Prefixed("its checkpoint does not match it", variable->Write(value)));
    }
  }
  return absl::OkStatus();
}

GraphModel::Nodes GraphModel::TableRestorers() const {
  Nodes nodes = Needs(Find(source_.meta.saver_def().restore_op_name()).node);
  std::erase_if(nodes, [](const wire::NodeDef* node) {
    return !node->op().starts_with("LookupTableImport") ||
           node->input().empty();
  });
  return nodes;
}

bool GraphModel::NeedsCheckpoint() const {
  return !variables_.empty() || !TableRestorers().empty();
}

absl::Status GraphModel::RestoreTables(Bundle& bundle) {
  const Nodes restorers = TableRestorers();
  // To cut out each table takes a quick pass over all nodes.
  const LoadLimits& limits = source_.options.limits;
  if (std::ssize(restorers) * index_.nodes().size() / 256 > limits.max_nodes)
    return PastLimit("it restores too many tables for its size", "max_nodes",
                     limits.max_nodes);
  for (const wire::NodeDef* node : restorers) {
    const absl::StatusOr<LoadedGraph> maker =
        source_.importer.Prune("table", {}, {node->input(0)});
    // What needs the table will be refused for the same reason.
    if (absl::IsUnimplemented(maker.status())) continue;
    TFN_RETURN_IF_ERROR(maker.status());
    const UnrecordedScope at_once;
    TFN_ASSIGN_OR_RETURN(const Values handles, maker->function->Call({}));
    if (handles.empty()) continue;
    TFN_ASSIGN_OR_RETURN(Table* const table,
                         handles[0].tensor().checked_object<Table>());
    std::vector<Tensor> parts;
    for (const int input : {1, 2}) {
      const Output value = Source(*node, input);
      if (value.node == nullptr || value.node->op() != "RestoreV2") break;
      TFN_ASSIGN_OR_RETURN(const std::string_view key,
                           StringAt(Source(*value.node, 1), value.index));
      if (source_.options.allow_partial_checkpoint &&
          !bundle.entries().contains(key))
        break;
      TFN_ASSIGN_OR_RETURN(parts.emplace_back(), bundle.Read(key));
    }
    if (parts.size() < 2) continue;
    TFN_RETURN_IF_ERROR(Prefixed("its checkpoint does not match it",
                                 table->Import({parts[0], parts[1]})));
  }
  return absl::OkStatus();
}

const wire::NodeDef* GraphModel::FindInitOp() const {
  const auto* const init =
      FindEntry(source_.meta.signature_def(), kInitSignature);
  if (init != nullptr && !init->outputs().empty()) {
    return Find(init->outputs(0).value().name()).node;
  }
  for (const std::string_view key : {"saved_model_main_op", "legacy_init_op"}) {
    const auto& names = Collection(key).node_list().value();
    if (!names.empty()) return Find(names[0]).node;
  }
  return nullptr;
}

absl::StatusOr<LoadedGraph> GraphModel::PruneInit(const Nodes& parts) {
  std::vector<std::string> inputs;
  for (const auto& [tensor, path] : assets_) inputs.push_back(tensor);
  std::vector<std::string> targets;
  for (const wire::NodeDef* part : parts) targets.push_back("^" + part->name());
  return source_.importer.Prune("init", inputs, targets);
}

absl::Status GraphModel::RunInitOp() {
  const auto is_group = [](const wire::NodeDef& node) {
    return node.op() == "NoOp";
  };
  Nodes parts = Needs(FindInitOp(), is_group);
  std::erase_if(parts, [&](const auto* node) { return is_group(*node); });
  if (parts.empty()) return absl::OkStatus();
  absl::StatusOr<LoadedGraph> init = PruneInit(parts);
  Nodes left_out;
  if (absl::IsUnimplemented(init.status())) {
    int64_t work = 0;
    Nodes kept;
    for (const wire::NodeDef* part : parts) {
      const Nodes needs = Needs(part);
      work += std::ssize(needs) + std::ssize(assets_);
      if (work > source_.options.limits.max_nodes) return init.status();
      if (PruneInit({part}).ok()) {
        kept.push_back(part);
      } else {
        left_out.insert(left_out.end(), needs.begin(), needs.end());
      }
    }
    parts = std::move(kept);
    if (!parts.empty()) init = PruneInit(parts);
  }
  if (!parts.empty()) {
    TFN_RETURN_IF_ERROR(init.status());
    Values paths;
    for (const auto& [tensor, path] : assets_) {
      paths.emplace_back(Tensor::Scalar(path));
    }
    const Trace::Scope at_once(nullptr);
    TFN_RETURN_IF_ERROR(init->function->Call(paths).status());
  }
  for (const wire::NodeDef* node : left_out) {
    if (!WritesFirstInput(*node)) continue;
    if (Variable* const variable = VariableAt(Source(*node, 0).node)) {
      const std::scoped_lock lock(variable->mutex());
      variable->locked_value() = Tensor();
    }
  }
  return absl::OkStatus();
}

absl::Status GraphModel::Restore(std::unique_ptr<Bundle> bundle) {
  if (bundle != nullptr) {
    TFN_RETURN_IF_ERROR(RestoreVariables(*bundle));
    TFN_RETURN_IF_ERROR(RestoreTables(*bundle));
  }
  if (source_.options.skip_checkpoint) return absl::OkStatus();
  return Prefixed("its init op", RunInitOp());
}

}  // namespace tfn
