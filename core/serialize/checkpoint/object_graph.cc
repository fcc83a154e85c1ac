#include "core/serialize/checkpoint/object_graph.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace tfn {
namespace {

void AddLeaves(const SavedNest& nest, std::vector<const SavedNest*>& leaves) {
  using enum SavedNest::Kind;
  if (nest.kind < kList || nest.kind == kUnsupported) {
    return leaves.push_back(&nest);
  }
  std::vector<size_t> order(nest.parts.size());
  std::iota(order.begin(), order.end(), 0);
  if (nest.kind == kDict) {
    std::ranges::stable_sort(
        order, [&](size_t a, size_t b) { return nest.keys[a] < nest.keys[b]; });
  }
  for (const size_t i : order) AddLeaves(nest.parts[i], leaves);
}

bool HasNumberForName(const SavedObject::Child& child) {
  return std::ranges::all_of(child.name, absl::ascii_isdigit);
}

}  // namespace

std::vector<const SavedNest*> SavedNest::Leaves() const {
  std::vector<const SavedNest*> leaves;
  AddLeaves(*this, leaves);
  return leaves;
}

const SavedNest* SavedNest::Find(std::string_view key) const {
  const auto found = std::ranges::find(keys, key);
  return found == keys.end() ? nullptr : &parts[found - keys.begin()];
}

int SavedObject::Find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Child::name);
  return found == children.end() ? -1 : found->object;
}

int ObjectGraph::Add(int parent, std::string name, SavedObject object) {
  const int number = static_cast<int>(objects.size());
  objects[parent].children.push_back({std::move(name), number});
  objects.push_back(std::move(object));
  return number;
}

absl::StatusOr<ObjectGraph> GraphOfVariables(
    absl::Span<const NamedVariable> variables) {
  using enum SavedObject::Kind;
  ObjectGraph graph{.objects = {{}}};
  absl::flat_hash_map<std::pair<int, std::string>, int> children;
  absl::flat_hash_map<const void*, int> numbers;
  for (const auto& [path, handle] : variables) {
    const std::vector<std::string> names = absl::StrSplit(path, '/');
    int parent = 0;
    for (const std::string& name : names) {
      if (name.empty()) {
        return ValueError("the path `", path, "` has an empty name in it");
      }
      const bool is_last = &name == &names.back();
      const auto [child, is_new] = children.try_emplace({parent, name});
      if (!is_new) {
        if (is_last || graph.objects[child->second].value) {
          return ValueError("the path `", path, "` clashes with another");
        }
      } else if (!is_last) {
        child->second = graph.Add(parent, name, {});
      } else if (const auto known = numbers.find(handle.identity());
                 known != numbers.end()) {
        child->second = known->second;
        graph.objects[parent].children.push_back({name, known->second});
      } else {
        child->second = numbers[handle.identity()] =
            graph.Add(parent, name,
                      {.kind = TensorSpec::Of(handle).is_variable() ? kVariable
                                                                    : kResource,
                       .value = handle});
      }
      parent = child->second;
    }
  }
  for (size_t i = 1; i < graph.objects.size(); ++i) {
    SavedObject& object = graph.objects[i];
    if (object.kind == kObject &&
        std::ranges::all_of(object.children, HasNumberForName)) {
      object.kind = kList;
    }
  }
  return graph;
}

absl::Status CheckReferences(const ObjectGraph& graph) {
  if (graph.objects.empty()) return InvalidArgument("there is no root object");
  const auto within = [](int number, const auto& all) {
    return number >= 0 && number < std::ssize(all);
  };
  for (size_t i = 0; i < graph.objects.size(); ++i) {
    const SavedObject& object = graph.objects[i];
    bool holds = true;
    for (const SavedObject::Child& child : object.children) {
      holds &= within(child.object, graph.objects);
    }
    for (const SavedObject::Slot& slot : object.slots) {
      holds &= within(slot.variable, graph.objects) &&
               within(slot.object, graph.objects);
    }
    for (const int trace : object.traces) holds &= within(trace, graph.traces);
    if (!holds) {
      return InvalidArgument("object ", i, " refers to one that is not there");
    }
  }
  return absl::OkStatus();
}

ObjectPaths::ObjectPaths(absl::Span<const SavedObject> objects)
    : steps_(objects.size()) {
  std::vector<int> queue = {0};
  // An optimizer's list is often the shortest way to a variable, but not the
  // one that people know it by.
  for (const bool takes_any : {false, true}) {
    for (size_t next = 0; next < queue.size(); ++next) {
      for (const SavedObject::Child& child : objects[queue[next]].children) {
        if (Reaches(child.object) ||
            (!takes_any && child.name == kTrainedList)) {
          continue;
        }
        steps_[child.object] = {queue[next], child.name, takes_any};
        queue.push_back(child.object);
      }
    }
  }
}

std::string ObjectPaths::Of(int object) const {
  std::vector<std::string> names;
  for (; steps_[object].parent >= 0; object = steps_[object].parent) {
    names.push_back(
        absl::StrReplaceAll(steps_[object].name, {{".", ".."}, {"/", ".S"}}));
  }
  return absl::StrJoin(names.rbegin(), names.rend(), "/");
}

}  // namespace tfn
