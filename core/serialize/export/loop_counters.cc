#include "core/serialize/export/loop_counters.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/node_writer.h"
#include "core/serialize/wire/tensor_name.h"

namespace tfn {
namespace {

constexpr int kAdded = 2;

// Moves what was last added to the front.
template <typename List>
void BringForward(List& list) {
  std::rotate(list.begin(), list.end() - kAdded, list.end());
}

wire::AttrValue::ListValue& ListAt(AttrEntries& attrs, std::string_view key) {
  return *std::ranges::find(attrs, key, &wire::AttrEntry::key)
              ->mutable_value()
              ->mutable_list();
}

void AddScalarShapes(AttrEntries& attrs, std::string_view key) {
  auto& shapes = *ListAt(attrs, key).mutable_shape();
  for (int i = 0; i < kAdded; ++i) shapes.Add();
  BringForward(shapes);
}

void AddArguments(google::protobuf::RepeatedPtrField<wire::OpDef::ArgDef>& all,
                  std::string_view count, std::string_view limit) {
  for (const std::string_view name : {count, limit}) {
    wire::OpDef::ArgDef& argument = *all.Add();
    argument.set_name(name);
    argument.set_type(wire::DT_INT32);
  }
  BringForward(all);
}

// No node of a graph has a '>' in its name.
std::string AddNumber(wire::FunctionDef& function, const std::string& name,
                      int32_t number) {
  AddNode(*function.mutable_node_def(), name, "Const", {},
          {{"dtype", DType::kInt32}, {"value", Tensor::Scalar(number)}});
  return name + ":output:0";
}

void TakeCounters(wire::FunctionDef& function) {
  AddArguments(*function.mutable_signature()->mutable_input_arg(), "count_in",
               "limit_in");
  AddScalarShapes(*function.mutable_attr(), "_input_shapes");
}

void GiveCounters(wire::FunctionDef& body) {
  AddArguments(*body.mutable_signature()->mutable_output_arg(), "count_out",
               "limit_out");
  AddNode(*body.mutable_node_def(), "loop>next", "AddV2",
          {"count_in", AddNumber(body, "loop>one", 1)}, {{"T", DType::kInt32}});
  for (const auto& [result, tensor] : {std::pair("count_out", "loop>next:z:0"),
                                       std::pair("limit_out", "limit_in")}) {
    auto& entry = *body.add_ret();
    entry.set_key(result);
    entry.set_value(tensor);
  }
}

// The functions that a call or a branch runs. They must keep their arguments,
// so a loop gets a copy. A gradient's loop calls the condition of the original.
std::set<std::string> CalledFunctions(const wire::FunctionDefLibrary& library) {
  std::set<std::string> called;
  for (const wire::FunctionDef& function : library.function()) {
    for (const wire::NodeDef& node : function.node_def()) {
      if (KindOf(node) == OpKind::kLoop) continue;
      for (const wire::AttrEntry& attr : node.attr()) {
        called.insert(attr.value().func().name());
        for (const auto& each : attr.value().list().func())
          called.insert(each.name());
      }
    }
  }
  return called;
}

std::string NameOfCopy(const std::string& name) { return name + "_0"; }

// Notes the names of the loops' functions in `is_body`.
void PassCounters(wire::FunctionDef& function,
                  const std::set<std::string>& called,
                  std::map<std::string, bool>& is_body) {
  std::set<std::string, std::less<>> loops;
  for (int i = 0; i < function.node_def_size(); ++i) {
    wire::NodeDef& node = *function.mutable_node_def(i);
    if (KindOf(node) != OpKind::kLoop) continue;
    loops.insert(node.name());
    for (wire::AttrEntry& attr : *node.mutable_attr()) {
      if (!attr.value().has_func()) continue;
      auto& part = *attr.mutable_value()->mutable_func();
      if (called.contains(part.name())) part.set_name(NameOfCopy(part.name()));
      is_body.emplace(part.name(), attr.key() == "body");
    }
    node.add_input(AddNumber(function, node.name() + ">count", 0));
    node.add_input(AddNumber(function, node.name() + ">limit", -1));
    BringForward(*node.mutable_input());
    auto& dtypes = *ListAt(*node.mutable_attr(), "T").mutable_type();
    dtypes.Resize(dtypes.size() + kAdded, wire::DT_INT32);
    BringForward(dtypes);
    AddScalarShapes(*node.mutable_attr(), "output_shapes");
  }
  if (loops.empty()) return;
  const auto renumber = [&](std::string& tensor) {
    const TensorName name = *TensorName::Parse(tensor);
    if (name.is_control || !loops.contains(name.node)) return;
    tensor = absl::StrCat(name.node, ":", name.port, ":", name.index + kAdded);
  };
  for (wire::NodeDef& node : *function.mutable_node_def()) {
    std::ranges::for_each(*node.mutable_input(), renumber);
  }
  for (auto& entry : *function.mutable_ret()) renumber(*entry.mutable_value());
}

}  // namespace

void AddLoopCounters(wire::FunctionDefLibrary& library) {
  std::map<std::string, bool> is_body;
  const std::set<std::string> called = CalledFunctions(library);
  for (wire::FunctionDef& function : *library.mutable_function()) {
    PassCounters(function, called, is_body);
  }
  for (int i = 0, count = library.function_size(); i < count; ++i) {
    const std::string name = NameOfCopy(library.function(i).signature().name());
    if (!is_body.contains(name)) continue;
    wire::FunctionDef& copy = *library.add_function();
    copy = library.function(i);
    copy.mutable_signature()->set_name(name);
  }
  for (wire::FunctionDef& function : *library.mutable_function()) {
    const auto part = is_body.find(function.signature().name());
    if (part == is_body.end()) continue;
    TakeCounters(function);
    if (part->second) GiveCounters(function);
  }
}

}  // namespace tfn
