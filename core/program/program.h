// What backends see: primitives with static shapes. core/plugin/abi.h defines
// the meaning of each.

#ifndef CORE_PROGRAM_PROGRAM_H_
#define CORE_PROGRAM_PROGRAM_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/plugin/abi.h"
#include "core/tensor/origin.h"
#include "core/tensor/tensor.h"

namespace tfn {

struct Type {
  enum class Kind : uint8_t {
    kTensor,
    kList,  // A dense TensorList, with elements of `dtype` and `shape`.
    // An unshaped TensorList. To a device it is a list with the shape [0].
    kUnshapedList,
  };

  DType dtype = DType::kInvalid;
  Dims shape;
  Kind kind = Kind::kTensor;

  bool is_list() const { return kind != Kind::kTensor; }
  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t num_elements() const { return NumElements(shape); }
  size_t bytes() const { return num_elements() * SizeOf(dtype); }
  std::string ToString() const;  // "float32[2, 3]" or "list<int32[]>".

  bool operator==(const Type&) const = default;
};

// The type of an array, or of a list that is not ragged.
Type TypeOf(const Tensor& tensor);
// A tensor of this type to be filled in, or an empty list.
absl::StatusOr<Tensor> AllocateValue(const Type& type,
                                     Memory* memory = nullptr);

using ValueId = int32_t;  // An index into Program::values.
using ValueIds = absl::InlinedVector<ValueId, 4>;

struct Program;

struct Instruction {
  tfn_op op = 0;
  ValueIds inputs;
  ValueIds outputs;
  Dims params;
  std::vector<Program> regions;
  const Origin* origin = nullptr;  // Outlives the program; may be null.
};

// Beyond what the ABI allows, a value may be a string tensor or a list of them.
// Strings can be moved about, compared by EQ and NE, and joined by ADD, but
// only by the reference kernels.
struct Program {
  struct Value {
    Type type;
    Tensor constant;      // On the host; null if the value is no constant.
    bool weight = false;  // See TFN_VALUE_WEIGHT.
  };

  std::vector<Value> values;
  std::vector<Instruction> instructions;  // In an order in which they can run.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  const Type& type(ValueId id) const { return values[id].type; }
  ValueId AddValue(Type type);
  ValueId AddConstant(Tensor constant);

  std::string ToString() const;
};

std::string_view PrimitiveName(tfn_op op);  // "floor_div".
// One more than the greatest primitive.
inline constexpr tfn_op kPrimitiveLimit = TFN_OP_LIST_SET + 1;

// Whether the instruction, or one in its regions, can fail on some data.
bool CanFail(const Program& program, const Instruction& instruction);

// `status` with the instruction's place before its message.
absl::Status At(const Instruction& instruction, const absl::Status& status);

}  // namespace tfn

#endif  // CORE_PROGRAM_PROGRAM_H_
