// What backends see: primitives with static shapes. core/plugin/abi.h defines
// the meaning of each.

#ifndef CORE_PROGRAM_PROGRAM_H_
#define CORE_PROGRAM_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/plugin/abi.h"
#include "core/plugin/primitives.h"
#include "core/tensor/origin.h"
#include "core/tensor/tensor.h"

namespace tfn {

namespace sdk = tracefn::sdk;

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

struct Composite;
struct Program;

struct Instruction {
  std::string_view name() const;  // "floor_div", or that of its composite.
  // That of its composite; null if it is none, or has none.
  const Program* definition() const;

  tfn_op op = 0;
  ValueIds inputs;
  ValueIds outputs;
  Dims params;
  std::vector<Program> regions;    // Of an IF or WHILE.
  const Origin* origin = nullptr;  // Outlives the program; may be null.
  std::shared_ptr<const Composite> composite;  // Set for TFN_OP_COMPOSITE.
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

// What a TFN_OP_COMPOSITE computes. The name, the params and the types of the
// inputs decide that, so two that agree in those are the same function.
struct Composite {
  // As RunReference, with the instruction's params.
  using Kernel = absl::Status (*)(DimsView params,
                                  absl::Span<const Tensor* const> inputs,
                                  absl::Span<Tensor* const> outputs);

  const char* name = nullptr;  // A string literal, as abi.h lists it.
  // It has exactly one of these two.
  std::optional<Program> definition;
  Kernel kernel = nullptr;
};

// What a program is compiled for.
class Target {
 public:
  virtual ~Target() = default;

  // For each instruction: null if the target claims it, else the reason why
  // not, which lives as long as the process. The program may hold strings.
  virtual std::vector<const char*> Claim(const Program& program) const = 0;
};

// sdk::TermCount of the instruction.
double TermCount(const Program& program, const Instruction& instruction);

// Whether the instruction, or one inside it, can fail on some data. A loop
// counts, as it can be cancelled, and so does a composite with no definition.
bool CanFail(const Program& program, const Instruction& instruction);

// `status` with the instruction's place before its message.
absl::Status At(const Instruction& instruction, const absl::Status& status);

}  // namespace tfn

#endif  // CORE_PROGRAM_PROGRAM_H_
