#include "core/serialize/file_ops/file_ops.h"

#include <algorithm>

#include "absl/container/node_hash_map.h"
#include "absl/strings/match.h"
#include "core/graph/infer.h"
#include "core/graph/ports.h"
#include "core/ops/kit/axes.h"
#include "core/ops/math/math.h"
#include "core/serialize/file_ops/file_op_kit.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"

namespace tfn {
namespace {

constexpr std::vector<FileOp> (*kTables[])() = {
    ArrayFileOps, FlowFileOps,        ListFileOps,     MathFileOps,
    NnFileOps,    TensorArrayFileOps, VariableFileOps,
};

const auto& FileOnlyOps() {
  static const auto* const ops = [] {
    auto* const all = new absl::node_hash_map<std::string_view, FileOp>;
    for (const auto table : kTables) {
      for (FileOp& each : table()) {
        ParseSignature(each.op);
        const std::string_view name = each.op.name;
        all->emplace(name, std::move(each));
      }
    }
    return all;
  }();
  return *ops;
}

constexpr std::string_view kCallbackOps[] = {"EagerPyFunc", "PyFunc",
                                             "PyFuncStateless"};

// Hints to TensorFlow's own runtime, which no result depends on.
constexpr std::string_view kHints[] = {
    "config",         "config_proto",     "executor_type",
    "grad_a",         "grad_b",           "grad_x",
    "grad_y",         "output_shapes",    "parallel_iterations",
    "validate_shape", "use_cudnn_on_gpu", "validate_indices",
    "use_locking",
};

// Whether an attribute that our op does not have asks for what it does anyway.
bool IsHarmless(std::string_view key, const wire::AttrValue& value) {
  if (key == "incompatible_shape_error") return value.b();
  // That of TensorListGetItem. See WithOurIntegers.
  if (key == "Tshape")
    return IsIn(DecodeDType(value.type()).value_or(DType::kInvalid), kIndices);
  if (key == "bad_indices_policy") return value.s() != "IGNORE";
  return absl::StartsWith(key, "_") || std::ranges::count(kHints, key) != 0;
}

bool IsPortAttr(const OpDef& op, std::string_view key) {
  const auto names = [&](const Port& port) {
    return !key.empty() && (port.type == key || port.count == key);
  };
  return std::ranges::any_of(op.inputs, names) ||
         std::ranges::any_of(op.outputs, names);
}

// Whether the inputs of this type go through AsIndices.
bool IsIndexType(std::string_view type) {
  return type == "Tindices" || type == "Index";
}

// Files have more dtypes for indices and shapes than our ops do.
Values WithOurIntegers(const OpDef& op, ValueSpan inputs) {
  Values ours(inputs.begin(), inputs.end());
  // No op with such an input has a list among its inputs.
  for (size_t i = 0; i < std::min(ours.size(), op.inputs.size()); ++i) {
    const Port& port = op.inputs[i];
    if (IsIndexType(port.type)) ours[i] = AsIndices(ours[i]);
    if (port.name == "element_shape" && port.dtype == DType::kInt32 &&
        ours[i].dtype() == DType::kInt64) {
      ours[i] = Cast(ours[i], DType::kInt32);
    }
  }
  return ours;
}

void AddDTypeLacks(const OpDef& op, const wire::AttrEntry& attr,
                   std::vector<std::string>& lacks) {
  const auto rule =
      std::ranges::find(op.types, attr.key(), &OpDef::TypeRule::type);
  const auto check = [&](int number) {
    if (number == wire::DT_INT16 && IsIndexType(attr.key())) return;
    const absl::StatusOr<DType> dtype = DecodeDType(number);
    if (absl::IsUnimplemented(dtype.status())) {
      lacks.emplace_back(dtype.status().message());
    } else if (dtype.ok() && rule != op.types.end() &&
               !IsIn(*dtype, rule->allowed)) {
      lacks.push_back(absl::StrCat("the op `", op.name, "` with ", attr.key(),
                                   " = ", *dtype));
    }
  };
  if (attr.value().has_type()) check(attr.value().type());
  for (int number : attr.value().list().type()) check(number);
}

}  // namespace

const OpDef* FindFileOp(std::string_view name) {
  if (const OpDef* const op = FindOp(name)) return op;
  const auto found = FileOnlyOps().find(name);
  return found == FileOnlyOps().end() ? nullptr : &found->second.op;
}

std::vector<const OpDef*> AllFileOps() {
  std::vector<const OpDef*> ops = AllOps();
  for (const auto& [name, each] : FileOnlyOps()) ops.push_back(&each.op);
  std::ranges::sort(ops, {}, &OpDef::name);
  return ops;
}

bool IsCallbackOp(std::string_view name) {
  return std::ranges::count(kCallbackOps, name) != 0;
}

absl::StatusOr<Values> ApplyFileOp(const OpDef& op, ValueSpan inputs,
                                   NamedAttrs attrs) {
  const Values ours = WithOurIntegers(op, inputs);
  inputs = ours;
  if (op.infer != nullptr) return ApplyN(op, inputs, attrs);
  Node node{.op = &op};
  TFN_ASSIGN_OR_RETURN(node.attrs, BindAttrs(op, attrs));
  std::vector<ValueInfo> infos;
  std::vector<const ValueInfo*> pointers;
  infos.reserve(inputs.size());
  for (const Value& input : inputs) {
    pointers.push_back(&infos.emplace_back(ValueInfo{input.spec()}));
  }
  TFN_RETURN_IF_ERROR(CheckTypes(node, pointers).status());
  TFN_ASSIGN_OR_RETURN(Values results,
                       FileOnlyOps().at(op.name).apply({node, inputs}));
  TFN_RETURN_IF_ERROR(StatusOf(results));
  return results;
}

std::vector<std::string> LacksOf(const wire::NodeDef& node, const OpDef* op) {
  if (IsCallbackOp(node.op())) {
    return {absl::StrCat("the op ", Quoted(node.op()),
                         ", a call of host code that no file holds")};
  }
  if (op == nullptr) return {"the op " + Quoted(node.op())};
  std::vector<std::string> lacks;
  for (const wire::AttrEntry& attr : node.attr()) {
    const std::string& key = attr.key();
    const bool is_ours = op->FindAttr(key) >= 0 || IsPortAttr(*op, key);
    if (!is_ours && IsHarmless(key, attr.value())) continue;
    const auto lack = [&](std::string_view detail) {
      lacks.push_back(absl::StrCat("the attribute ", Quoted(key), " of `",
                                   op->name, "`", detail));
    };
    if (!is_ours) {
      lack("");
    } else if (attr.value().has_placeholder()) {
      lack(", left open in a generic function");
    } else if (key == "output_stream" &&
               absl::StartsWith(attr.value().s(), "file://")) {
      lack(", naming a file, which a loaded graph may not write");
    } else {
      AddDTypeLacks(*op, attr, lacks);
    }
  }
  return lacks;
}

}  // namespace tfn
