#include "core/serialize/file_ops.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "core/ops/array.h"
#include "core/ops/math.h"
#include "core/ops/tensor_array.h"
#include "core/serialize/attr_proto.h"
#include "core/serialize/tensor_proto.h"

namespace tfn {
namespace {

struct Rewrite {
  OpDef op;
  absl::StatusOr<Values> (*apply)(ValueSpan inputs, NamedAttrs attrs);
};

absl::StatusOr<Values> PassOn(ValueSpan inputs, NamedAttrs) {
  return Values(inputs.begin(), inputs.end());
}

absl::StatusOr<Values> One(const Value& value) {
  TFN_RETURN_IF_ERROR(value.status());
  return Values{value};
}

// Unlike SelectV2's, its condition lines up with the first axes of the rest.
absl::StatusOr<Values> SelectRows(ValueSpan inputs, NamedAttrs) {
  Value condition = inputs[0];
  if (condition.rank() == kUnknown || condition.rank() != inputs[1].rank()) {
    const Value more = Reshape(Rank(inputs[1]) - Rank(condition), Dims{1});
    condition = Reshape(
        condition, Concat({Shape(condition), Ones(more, DType::kInt32)}, 0));
  }
  return One(Select(condition, inputs[1], inputs[2]));
}

absl::StatusOr<Values> GatherFromList(ValueSpan inputs, NamedAttrs attrs) {
  if (attrs.empty())
    return InvalidArgument("attribute element_dtype is missing");
  const auto read = [&](ValueSpan index) {
    return ApplyN("TensorListGetItem", {inputs[0], index[0], inputs[2]}, attrs);
  };
  return MapFn(read, {inputs[1]}, {{attrs[0].value.as<DType>()}});
}

absl::StatusOr<Values> ScatterIntoList(ValueSpan inputs, NamedAttrs) {
  const auto write = [](ValueSpan list, ValueSpan row) {
    return ApplyN("TensorListSetItem", {list[0], row[1], row[0]},
                  {{"resize_if_index_out_of_bounds", true}});
  };
  return Fold(write, inputs.subspan(1), Values{inputs[0]}, /*reverse=*/false);
}

const std::vector<Rewrite>& Rewrites() {
  static const auto* const rewrites = new std::vector<Rewrite>{
      {{.name = "PlaceholderWithDefault",
        .attrs = {{"shape", PartialShape()}},
        .inputs = {{.name = "input", .type = "dtype"}},
        .outputs = {{.name = "output", .type = "dtype"}}},
       PassOn},
      {{.name = "OnesLike",
        .inputs = {{.name = "x", .type = "T"}},
        .outputs = {{.name = "y", .type = "T"}}},
       [](ValueSpan inputs, NamedAttrs) { return One(OnesLike(inputs[0])); }},
      {{.name = "Select",
        .inputs = {{.name = "condition", .dtype = DType::kBool},
                   {.name = "t", .type = "T"},
                   {.name = "e", .type = "T"}},
        .outputs = {{.name = "output", .type = "T"}}},
       SelectRows},
      {{.name = "TensorListGather",
        .attrs = {{"element_dtype", AttrKind::kDType}},
        .inputs = {{.name = "input_handle", .dtype = DType::kVariant},
                   {.name = "indices", .dtype = DType::kInt32},
                   {.name = "element_shape", .dtype = DType::kInt32}},
        .outputs = {{.name = "values", .type = "element_dtype"}}},
       GatherFromList},
      {{.name = "TensorListScatterIntoExistingList",
        .inputs = {{.name = "input_handle", .dtype = DType::kVariant},
                   {.name = "tensor", .type = "element_dtype"},
                   {.name = "indices", .dtype = DType::kInt32}},
        .outputs = {{.name = "output_handle", .dtype = DType::kVariant}}},
       ScatterIntoList},
      {{.name = "ShapeN",
        .attrs = {{"out_type", DType::kInt32}},
        .inputs = {{.name = "input", .type = "T", .count = "N"}},
        .outputs = {{.name = "output", .type = "out_type", .count = "N"}}},
       [](ValueSpan inputs, NamedAttrs attrs) -> absl::StatusOr<Values> {
         Values shapes;
         for (const Value& x : inputs) {
           shapes.push_back(Apply("Shape", {x}, attrs));
         }
         TFN_RETURN_IF_ERROR(StatusOf(shapes));
         return shapes;
       }},
  };
  return *rewrites;
}

const Rewrite* FindRewrite(std::string_view name) {
  for (const Rewrite& rewrite : Rewrites()) {
    if (rewrite.op.name == name) return &rewrite;
  }
  return nullptr;
}

constexpr std::string_view kCallbackOps[] = {"EagerPyFunc", "PyFunc",
                                             "PyFuncStateless"};

// Hints to TensorFlow's own runtime, which no result depends on.
constexpr std::string_view kHints[] = {
    "config",         "config_proto",     "executor_type",
    "grad_a",         "grad_b",           "grad_x",
    "grad_y",         "output_shapes",    "parallel_iterations",
    "validate_shape", "use_cudnn_on_gpu", "validate_indices",
};

// Whether an attribute that our op does not have asks for what it does anyway.
bool IsHarmless(std::string_view key, const wire::AttrValue& value) {
  if (key == "Truncate") return !value.b();
  if (key == "incompatible_shape_error") return value.b();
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

void AddDTypeLacks(const OpDef& op, const wire::AttrEntry& attr,
                   std::vector<std::string>& lacks) {
  const auto rule =
      std::ranges::find(op.types, attr.key(), &OpDef::TypeRule::type);
  const auto check = [&](int number) {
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
  const Rewrite* const rewrite = FindRewrite(name);
  return rewrite == nullptr ? nullptr : &rewrite->op;
}

absl::StatusOr<Values> ApplyFileOp(const OpDef& op, ValueSpan inputs,
                                   NamedAttrs attrs) {
  if (op.infer != nullptr) return ApplyN(op, inputs, attrs);
  return FindRewrite(op.name)->apply(inputs, attrs);
}

std::vector<std::string> LacksOf(const wire::NodeDef& node, const OpDef* op) {
  if (std::ranges::count(kCallbackOps, node.op()) != 0) {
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
