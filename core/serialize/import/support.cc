#include "core/serialize/import/support.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "core/ops/kit/axes.h"
#include "core/ops/math/math.h"
#include "core/serialize/import/float8.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"

namespace tfn {
namespace {

// Hints to TensorFlow's own runtime, which no result depends on.
constexpr std::string_view kHints[] = {
    "config",         "config_proto",     "executor_type",
    "grad_a",         "grad_b",           "grad_x",
    "grad_y",         "output_shapes",    "parallel_iterations",
    "validate_shape", "use_cudnn_on_gpu", "validate_indices",
    "use_locking",
};

// Whether an attribute that the op does not declare can be ignored.
bool IsHarmless(const OpDef& op, std::string_view key,
                const wire::AttrValue& value) {
  // Its other attributes say how calls are gathered into batches.
  if (op.name == "BatchFunction") return true;
  if (key == "incompatible_shape_error") return value.b();
  // That of TensorListGetItem. See WithSupportedIntegers.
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

void AddUnsupportedDTypes(const OpDef& op, const wire::AttrEntry& attr,
                          std::vector<std::string>& features) {
  const auto rule =
      std::ranges::find(op.types, attr.key(), &OpDef::TypeRule::type);
  const auto check = [&](int number) {
    if (number == wire::DT_INT16 && IsIndexType(attr.key())) return;
    const absl::StatusOr<DType> dtype = DecodeDType(number);
    if (absl::IsUnimplemented(dtype.status())) {
      features.emplace_back(dtype.status().message());
    } else if (dtype.ok() && rule != op.types.end() &&
               !IsIn(*dtype, rule->allowed)) {
      features.push_back(absl::StrCat("the op `", op.name, "` with ",
                                      attr.key(), " = ", *dtype));
    }
  };
  if (attr.value().has_type()) check(attr.value().type());
  for (int number : attr.value().list().type()) check(number);
}

}  // namespace

Values WithSupportedIntegers(const OpDef& op, ValueSpan inputs) {
  Values cast(inputs.begin(), inputs.end());
  // No op with such an input has a list among its inputs.
  for (size_t i = 0; i < std::min(cast.size(), op.inputs.size()); ++i) {
    const Port& port = op.inputs[i];
    if (IsIndexType(port.type)) cast[i] = AsIndices(cast[i]);
    if (port.name == "element_shape" && port.dtype == DType::kInt32 &&
        cast[i].dtype() == DType::kInt64) {
      cast[i] = Cast(cast[i], DType::kInt32);
    }
  }
  return cast;
}

std::vector<std::string> UnsupportedFeatures(const wire::NodeDef& node,
                                             const OpDef* op) {
  if (op == nullptr || op->kind == OpKind::kDataset)
    return {"the op " + Quoted(node.op())};
  if (op->kind == OpKind::kHostCode) {
    return {absl::StrCat("the op ", Quoted(node.op()),
                         ", a call of host code that no file holds")};
  }
  if (op->kind == OpKind::kFile) {
    return {absl::StrCat("the op ", Quoted(node.op()),
                         ", host code that reads or writes files, which a "
                         "loaded graph may not")};
  }
  if (IsFloat8Cast(node)) return {};
  std::vector<std::string> features;
  for (const wire::AttrEntry& attr : node.attr()) {
    const std::string& key = attr.key();
    const bool is_declared = op->FindAttr(key) >= 0 || IsPortAttr(*op, key);
    if (!is_declared && IsHarmless(*op, key, attr.value())) continue;
    const auto add = [&](std::string_view detail) {
      features.push_back(absl::StrCat("the attribute ", Quoted(key), " of `",
                                      op->name, "`", detail));
    };
    if (!is_declared) {
      add("");
    } else if (attr.value().has_placeholder()) {
      add(", left open in a generic function");
    } else if (key == "output_stream" &&
               absl::StartsWith(attr.value().s(), "file://")) {
      add(", naming a file, which a loaded graph may not write");
    } else {
      AddUnsupportedDTypes(*op, attr, features);
    }
  }
  return features;
}

}  // namespace tfn
