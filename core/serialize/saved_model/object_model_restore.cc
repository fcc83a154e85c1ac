// Brings the objects of a TensorFlow 2 model to life: gives its variables their
// values, makes its tables, and builds its functions.

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "core/ops/lookup/table.h"
#include "core/serialize/checkpoint/checkpoint.h"
#include "core/serialize/checkpoint/object_proto.h"
#include "core/serialize/import/library.h"
#include "core/serialize/saved_model/object_model.h"
#include "core/serialize/saved_model/saved_tables.h"
#include "core/serialize/wire/coding.h"
#include "core/tensor/variable.h"
#include "core/trace/separate_trace.h"

namespace tfn {
namespace {

using enum SavedObject::Kind;
using Nest = SavedNest::Kind;

// What a function is passed for an object that it captures.
Value Captured(const SavedObject& object) {
  if (object.kind == kAsset) return Tensor::Scalar(object.text);
  if (object.value) return object.value;
  return UnsupportedError(
      {(object.kind == kUnsupported ? object.text
                                    : "an object that is no tensor") +
       " (captured)"});
}

}  // namespace

bool ObjectModel::NeedsCheckpoint() const {
  return std::ranges::count(graph.objects, kVariable, &SavedObject::kind) > 0 ||
         std::ranges::any_of(proto_.nodes(), [](const ObjectDef& node) {
           return node.has_resource() && !node.saveable_objects().empty();
         });
}

absl::StatusOr<Values> ObjectModel::CallMember(int resource,
                                               std::string_view name) {
  SavedObject& object = graph.objects[resource];
  const int member = object.Find(name);
  if (member < 0 || graph.objects[member].traces.empty()) return Values();
  const int trace = graph.objects[member].traces[0];
  // No other function may give a handle.
  if (SavedNest& outputs = graph.traces[trace].outputs;
      outputs.kind == Nest::kUnsupported)
    outputs = {.kind = Nest::kSpec, .spec = {DType::kResource}};
  const absl::StatusOr<ConcreteFunctionPtr> function =
      Build(trace, std::nullopt);
  if (absl::IsUnimplemented(function.status())) {
    object = {.kind = kUnsupported,
              .text = "a resource that needs " +
                      absl::StrJoin(UnsupportedFeaturesIn(function.status()),
                                    " and ")};
    return Values();
  }
  // Any number of resources may name one large function.
  if (function.ok())
    TFN_RETURN_IF_ERROR(Spend(std::ssize((*function)->graph().nodes())));
  const UnrecordedScope at_once;
  absl::StatusOr<Values> results =
      function.ok() ? (*function)->Call({}) : function.status();
  if (results.ok()) return results;
  return Prefixed(absl::StrCat("`",
                               absl::Utf8SafeCHexEscape(
                                   ObjectPaths(graph.objects).Of(resource)),
                               "`"),
                  results.status());
}

absl::Status ObjectModel::Restore(std::unique_ptr<Bundle> bundle) {
  std::vector<int> resources;
  for (int i = 0; i < std::ssize(graph.objects); ++i) {
    if (graph.objects[i].kind != kResource) continue;
    resources.push_back(i);
    TFN_ASSIGN_OR_RETURN(const Values made, CallMember(i, kCreateChild));
    if (!made.empty() && made[0].tensor().object_if<Table>() != nullptr)
      graph.objects[i].value = made[0].tensor();
  }
  if (bundle != nullptr) TFN_RETURN_IF_ERROR(RestoreFrom(std::move(bundle)));
  for (const int i : resources) {
    TFN_RETURN_IF_ERROR(CallMember(i, kInitializeChild).status());
    SavedObject& object = graph.objects[i];
    // Some are no table, and are there only to fill others.
    if (object.kind == kResource && !object.value) object.kind = kObject;
    std::erase_if(object.children, [](const SavedObject::Child& child) {
      return child.name == kCreateChild || child.name == kInitializeChild ||
             child.name == kDestroyChild;
    });
  }
  return absl::OkStatus();
}

absl::Status ObjectModel::RestoreFrom(std::unique_ptr<Bundle> bundle) {
  TFN_ASSIGN_OR_RETURN(const std::unique_ptr<Restoration> restoration,
                       Restoration::New(std::move(bundle)));
  const std::vector<SavedObject>& stored = restoration->objects();
  // The checkpoint numbers its objects in its own way.
  std::vector<int> counterparts(graph.objects.size(), -1);
  std::map<std::pair<int, std::string_view>, int> children;
  std::map<std::tuple<int, int, std::string_view>, int> slots;
  for (int i = 0; i < std::ssize(stored); ++i) {
    for (const auto& [name, child] : stored[i].children) {
      children[{i, name}] = child;
    }
    for (const auto& [variable, name, slot] : stored[i].slots) {
      slots[{i, variable, name}] = slot;
    }
  }
  std::vector<int> queue = {0};
  counterparts[0] = 0;
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const auto& [name, child] : graph.objects[queue[next]].children) {
      const auto found = children.find({counterparts[queue[next]], name});
      if (found == children.end() || counterparts[child] >= 0) continue;
      counterparts[child] = found->second;
      queue.push_back(child);
    }
  }
  for (const int owner : queue) {
    for (const auto& [variable, name, slot] : graph.objects[owner].slots) {
      const auto found =
          slots.find({counterparts[owner], counterparts[variable], name});
      if (found != slots.end()) counterparts[slot] = found->second;
    }
  }

  std::vector<Restoration::Match> matches;
  for (size_t i = 0; i < graph.objects.size(); ++i) {
    const SavedObject& object = graph.objects[i];
    const bool is_table =
        StatefulObject::Behind(object.value) != nullptr &&
        !proto_.nodes(static_cast<int>(i)).saveable_objects().empty();
    if (object.kind != kVariable && !is_table) continue;
    if (counterparts[i] >= 0) {
      matches.push_back({counterparts[i], object.value});
    } else if (!source_.options.allow_partial_checkpoint) {
      if (is_table)
        return DataLoss("its checkpoint lacks the entries of a table");
      return DataLoss("its checkpoint has no value for variable `",
                      object.value.object<Variable>().name(), "`");
    }
  }
  return restoration->Restore(matches);
}

absl::Status ObjectModel::CheckBuildable(int trace, bool whole) {
  const auto& entry = proto_.concrete_functions(trace);
  absl::Status checked =
      whole ? source_.importer.Check(entry.key()) : absl::OkStatus();
  if (!checked.ok() && !absl::IsUnimplemented(checked)) return checked;
  const std::vector<std::string> listed = UnsupportedFeaturesIn(checked);
  std::set<std::string> lacks(listed.begin(), listed.end());
  for (const SavedNest* leaf : graph.traces[trace].inputs.Leaves()) {
    if (leaf->kind == Nest::kUnsupported) {
      lacks.insert(leaf->text + " (an argument)");
    }
  }
  for (const SavedNest* leaf : graph.traces[trace].outputs.Leaves()) {
    if (leaf->kind == Nest::kSpec || leaf->kind == Nest::kNone) continue;
    lacks.insert(
        (leaf->kind == Nest::kUnsupported ? leaf->text : "a Python value") +
        " (a result)");
  }
  for (const int bound : entry.value().bound_inputs()) {
    if (!whole) break;
    for (std::string& lack :
         UnsupportedFeaturesIn(Captured(graph.objects[bound]).status()))
      lacks.insert(std::move(lack));
  }
  if (lacks.empty()) return checked;
  return Unimplemented("it needs what tracefn does not support:\n  ",
                       absl::StrJoin(lacks, "\n  "));
}

absl::StatusOr<ConcreteFunctionPtr> ObjectModel::Build(
    int number, const ResultPlaces& places) {
  TFN_RETURN_IF_ERROR(CheckBuildable(number, !places));
  const auto& entry = proto_.concrete_functions(number);
  const SavedTrace& saved = graph.traces[number];
  SeparateTrace trace(saved.name);
  Values arguments;
  for (const SavedNest* leaf : saved.inputs.Leaves()) {
    if (leaf->kind != Nest::kSpec) continue;
    arguments.push_back(
        trace->AddArgument(leaf->spec, absl::CHexEscape(leaf->text)));
  }
  TFN_RETURN_IF_ERROR(StatusOf(arguments));
  for (const int bound : entry.value().bound_inputs()) {
    const Value value = Captured(graph.objects[bound]);
    arguments.push_back(IsIn(value.dtype(), kData) ? Constant(value.tensor())
                                                   : value);
  }
  TFN_ASSIGN_OR_RETURN(
      const Values results,
      places ? source_.importer.CallForSome(entry.key(), arguments, *places)
             : source_.importer.Call(entry.key(), arguments));
  std::vector<const SavedNest*> promised = saved.outputs.Leaves();
  std::erase_if(promised, [](auto* leaf) { return leaf->kind != Nest::kSpec; });
  if (places) {
    const std::vector<const SavedNest*> all = std::exchange(promised, {});
    for (const size_t i : *places) {
      if (i < all.size()) promised.push_back(all[i]);
    }
  }
  const auto fits = [](const SavedNest* leaf, const Value& result) {
    return leaf->spec.dtype == result.dtype();
  };
  if (!std::ranges::equal(promised, results, fits)) {
    return InvalidArgument(
        "it gives another number of tensors than it declares, or other dtypes");
  }
  return trace.Finish(results);
}

}  // namespace tfn
