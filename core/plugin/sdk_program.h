// An owning copy of a tfn_program, which a backend may keep and rewrite.

#ifndef CORE_PLUGIN_SDK_PROGRAM_H_
#define CORE_PLUGIN_SDK_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/plugin/abi.h"
#include "core/plugin/primitives.h"

namespace tracefn::sdk {

// "float32". Empty for a dtype that this SDK does not know.
std::string_view DTypeName(tfn_dtype dtype);

// The bytes of one element, or 0 for a dtype that this SDK does not know.
int64_t DTypeSize(tfn_dtype dtype);
bool IsFloat(tfn_dtype dtype);
constexpr bool IsHalf(tfn_dtype dtype) {
  return dtype == TFN_FLOAT16 || dtype == TFN_BFLOAT16;
}

int64_t Product(std::span<const int64_t> dims);

// "float32[2, 3]".
std::string TypeName(tfn_dtype dtype, std::span<const int64_t> dims);

// See tfn_value. The contents of a constant stay the host's.
struct Value {
  tfn_dtype dtype = TFN_FLOAT32;
  std::vector<int64_t> dims;
  uint32_t flags = 0;
  const void* constant = nullptr;
  uint64_t weight_id = 0;
  uint64_t weight_version = 0;

  bool is_list() const { return (flags & TFN_VALUE_LIST) != 0; }
  // For a list, these are of one element.
  int64_t elements() const { return Product(dims); }
  int64_t bytes() const { return elements() * DTypeSize(dtype); }
};

struct Program;

// See tfn_node.
struct Node {
  tfn_op op = 0;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  std::vector<int64_t> params;
  std::vector<Program> regions;  // Of an IF or WHILE.
  // Its index in the host's program. A rewrite passes this on to the nodes it
  // makes, so that an error still leads to the user's line.
  int32_t origin = -1;
  // Of a COMPOSITE: its name, and its region if it has one. That is kept apart
  // from `regions`, as it is not for a backend to run or rewrite.
  std::string name;
  std::shared_ptr<const Program> definition;
};

struct Program {
  // Honours the strides, so it reads a program from a host of any minor
  // version.
  static Program Copy(const tfn_program& program);

  // Gives the index of the new value.
  int32_t AddValue(Value value);

  const Value& input(const Node& node, size_t i) const {
    return values[node.inputs[i]];
  }
  const Value& output(const Node& node, size_t i = 0) const {
    return values[node.outputs[i]];
  }

  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
};

// Whether the node, or one inside it, can fail on its data. A composite with no
// definition is taken to.
bool CanFail(const Program& program, const Node& node);

}  // namespace tracefn::sdk

#endif  // CORE_PLUGIN_SDK_PROGRAM_H_
