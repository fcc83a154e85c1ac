#include "core/plugin/sdk_program.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "core/plugin/abi.h"

namespace tracefn::sdk {
namespace {

static_assert(
    [] {
      for (tfn_op op = 0; op < kPrimitiveLimit; ++op) {
        if (PrimitiveOf(op).op != op) return false;
      }
      return true;
    }(),
    "the table of primitives must be in the order of abi.h");

struct DTypeInfo {
  tfn_dtype dtype = 0;
  std::string_view name;
  int64_t size = 0;
};

constexpr DTypeInfo kDTypes[] = {
    {TFN_FLOAT32, "float32", 4},   {TFN_INT32, "int32", 4},
    {TFN_INT64, "int64", 8},       {TFN_BOOL, "bool", 1},
    {TFN_FLOAT64, "float64", 8},   {TFN_UINT8, "uint8", 1},
    {TFN_INT8, "int8", 1},         {TFN_INT16, "int16", 2},
    {TFN_UINT16, "uint16", 2},     {TFN_UINT32, "uint32", 4},
    {TFN_UINT64, "uint64", 8},     {TFN_FLOAT16, "float16", 2},
    {TFN_BFLOAT16, "bfloat16", 2},
};

DTypeInfo InfoOf(tfn_dtype dtype) {
  for (const DTypeInfo& info : kDTypes) {
    if (info.dtype == dtype) return info;
  }
  return {};
}

// Fields that lie beyond the stride read as zero.
template <typename T>
T ReadElement(const T* array, size_t stride, size_t index) {
  T element{};
  std::memcpy(&element, reinterpret_cast<const char*>(array) + index * stride,
              std::min(stride, sizeof(T)));
  return element;
}

}  // namespace

std::string_view DTypeName(tfn_dtype dtype) { return InfoOf(dtype).name; }

int64_t DTypeSize(tfn_dtype dtype) { return InfoOf(dtype).size; }

bool IsFloat(tfn_dtype dtype) {
  return dtype == TFN_FLOAT32 || dtype == TFN_FLOAT64 || IsHalf(dtype);
}

int64_t Product(std::span<const int64_t> dims) {
  // Unsigned, since the other sizes of an empty tensor may be of any size.
  uint64_t product = 1;
  for (int64_t dim : dims) product *= static_cast<uint64_t>(dim);
  return static_cast<int64_t>(product);
}

std::string TypeName(tfn_dtype dtype, std::span<const int64_t> dims) {
  std::string text = std::string(DTypeName(dtype)) + "[";
  for (size_t i = 0; i < dims.size(); ++i) {
    text += (i == 0 ? "" : ", ") + std::to_string(dims[i]);
  }
  return text + "]";
}

Program Program::Copy(const tfn_program& program) {
  Program copy;
  copy.values.reserve(program.value_count);
  for (size_t i = 0; i < program.value_count; ++i) {
    const tfn_value value =
        ReadElement(program.values, program.value_stride, i);
    copy.values.push_back({.dtype = value.dtype,
                           .dims = {value.dims, value.dims + value.rank},
                           .flags = value.flags,
                           .constant = value.constant,
                           .weight_id = value.weight_id,
                           .weight_version = value.weight_version});
  }
  copy.nodes.reserve(program.node_count);
  for (size_t i = 0; i < program.node_count; ++i) {
    const tfn_node node = ReadElement(program.nodes, program.node_stride, i);
    copy.nodes.push_back(
        {.op = node.op,
         .inputs = {node.inputs, node.inputs + node.input_count},
         .outputs = {node.outputs, node.outputs + node.output_count},
         .params = {node.params, node.params + node.param_count},
         .origin = static_cast<int32_t>(i),
         .name = node.name != nullptr ? node.name : ""});
    for (size_t r = 0; r < node.region_count; ++r) {
      Program region = Copy(*node.regions[r]);
      if (node.op == TFN_OP_COMPOSITE) {
        copy.nodes.back().definition =
            std::make_shared<const Program>(std::move(region));
      } else {
        copy.nodes.back().regions.push_back(std::move(region));
      }
    }
  }
  copy.inputs.assign(program.inputs, program.inputs + program.input_count);
  copy.outputs.assign(program.outputs, program.outputs + program.output_count);
  return copy;
}

int32_t Program::AddValue(Value value) {
  values.push_back(std::move(value));
  return static_cast<int32_t>(values.size() - 1);
}

bool CanFail(const Program& program, const Node& node) {
  const auto holds_failure = [](const Program& region) {
    return std::ranges::any_of(region.nodes, [&](const Node& inner) {
      return CanFail(region, inner);
    });
  };
  if (node.op == TFN_OP_COMPOSITE)
    return node.definition == nullptr || holds_failure(*node.definition);
  if (Is(node.op, kControl))
    return std::ranges::any_of(node.regions, holds_failure);
  return CanFail(node.op, program.output(node).dtype);
}

}  // namespace tracefn::sdk
