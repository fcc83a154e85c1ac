// Writes a compute shader as SPIR-V. C++ code that works on `Val`s emits the
// instructions that do that work, so a C++ loop unrolls and a C++ `if`
// specialises.

#ifndef BACKENDS_VULKAN_SPIRV_SHADER_H_
#define BACKENDS_VULKAN_SPIRV_SHADER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "spirv/unified1/spirv.hpp11"

namespace tfn::vulkan {

// The type of a register. A sign only chooses between instructions: to SPIR-V,
// all integers are unsigned.
enum class Type : uint8_t { kBool, kU32, kI32, kU64, kI64, kF32, kF64 };

constexpr bool IsFloat(Type type) { return type >= Type::kF32; }
constexpr bool IsSigned(Type type) {
  return type == Type::kI32 || type == Type::kI64;
}
constexpr int BitsOf(Type type) {
  return type == Type::kU64 || type == Type::kI64 || type == Type::kF64 ? 64
                                                                        : 32;
}
constexpr Type UnsignedLike(Type type) {
  return BitsOf(type) == 64 ? Type::kU64 : Type::kU32;
}
constexpr Type SignedLike(Type type) {
  return BitsOf(type) == 64 ? Type::kI64 : Type::kI32;
}

class Shader;
using Id = uint32_t;
using Words = std::vector<uint32_t>;

// A scalar that the shader computes. It may be used in the block that made it,
// and in blocks nested there.
struct Val {
  Shader* shader = nullptr;
  Id id = 0;
  Type type = Type::kU32;
};
using Vals = std::vector<Val>;

// A scalar that can be assigned to.
class Var {
 public:
  explicit Var(Val initial);

  Val get() const;
  void set(Val value) const;

 private:
  Val pointer_;
};

// Memory with elements of one or four lanes.
struct Array {
  Vals Load(Val index) const;
  void Store(Val index, std::span<const Val> values) const;
  // One lane, with the array read as flat.
  Val LoadLane(Val index) const;
  void StoreLane(Val index, Val value) const;
  // Gives the old element. The array must be of single words.
  Val Atomic(spv::Op op, Val index, Val value) const;
  Val CompareExchange(Val index, Val expected, Val value) const;

  Id variable = 0;
  spv::StorageClass storage = spv::StorageClass::StorageBuffer;
  Type type = Type::kU32;  // Of a lane that has been loaded.
  int bits = 32;           // Of a lane in memory.
  int lanes = 1;
};

// The float modes that a device lets a shader ask for, by width.
struct FloatModes {
  bool special_values = false;  // NaN, infinities and signed zeros are kept.
  bool subnormals = false;
  bool round_to_even = false;
};

class Shader {
 public:
  explicit Shader(int threads);
  Shader(const Shader&) = delete;
  Shader& operator=(const Shader&) = delete;

  int threads() const { return threads_; }
  Val local_index() const { return local_index_; }
  Val GroupId(uint32_t axis);

  Val FromBits(Type type, uint64_t bits);
  Val U32(int64_t value) { return FromBits(Type::kU32, value); }
  Val PushConstant(uint32_t index);

  // A storage buffer of unsigned integers. Bindings count from 0.
  Array Buffer(int bits, int lanes, spv::Decoration promise);
  Array Shared(Type type, int length, int lanes = 1);
  Array Table(std::span<const uint32_t> words);

  using Block = std::function<void()>;
  void If(Val condition, const Block& yes, const Block& no = nullptr);
  void While(const std::function<Val()>& condition, const Block& body,
             bool unroll = false);
  void For(Val begin, Val end, Val step, const std::function<void(Val)>& body,
           bool unroll = false);
  // Of the workgroup and its shared memory.
  void Barrier();

  // For the operators.
  Id TypeId(Type type, int lanes = 1);
  Id PointerTo(spv::StorageClass storage, Id pointee);
  Id IntegerType(int bits);
  Id Emit(spv::Op op, Id type, const Words& operands);
  void EmitVoid(spv::Op op, const Words& operands);
  Val Apply(spv::Op op, Type type, const Words& operands) {
    return {this, Emit(op, TypeId(type), operands), type};
  }
  Val Extended(uint32_t instruction, Type type, Words operands);
  Id NewLocal(Type type);
  Id Intern(spv::Op op, const Words& operands, Id type = 0);
  void Decorate(Id id, spv::Decoration decoration, const Words& values = {});

  Words Finish(const FloatModes& float32, const FloatModes& float64);

 private:
  Id NewGlobal(spv::StorageClass storage, Id type, Id initializer = 0);
  Id EmitFirst(spv::Op op, Id type, const Words& operands);
  void Label(Id label) { EmitVoid(spv::Op::OpLabel, {label}); }
  Id BlockOf(Id member, uint32_t count, uint32_t bytes);

  const int threads_;
  Id next_id_ = 1;
  const Id glsl_ = next_id_++;
  const Id push_block_ = next_id_++;
  Id group_id_ = 0;
  Val local_index_;
  uint32_t push_count_ = 0;
  uint32_t bindings_ = 0;
  std::set<spv::Capability> capabilities_ = {spv::Capability::Shader};
  std::map<Words, Id> interned_;
  std::set<Id> laid_out_;
  Words interface_;
  // The sections. `prologue_` comes before all of `body_`, so that what it
  // computes can be used anywhere.
  Words decorations_, globals_, locals_, prologue_, body_;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_SPIRV_SHADER_H_
