#include "backends/vulkan/spirv/shader.h"

#include <cstring>
#include <string_view>
#include <utility>

#include "backends/vulkan/spirv/operators.h"

namespace tfn::vulkan {
namespace {

using spv::Op;
using spv::StorageClass;

constexpr uint32_t kVersion = 0x00010500;  // What Vulkan 1.2 takes.

template <typename Enum>
constexpr uint32_t Word(Enum value) {
  return static_cast<uint32_t>(value);
}

void Write(Words& section, Op op, const Words& head, const Words& tail = {}) {
  section.push_back(Word(1 + head.size() + tail.size()) << 16 | Word(op));
  section.insert(section.end(), head.begin(), head.end());
  section.insert(section.end(), tail.begin(), tail.end());
}

Words Text(std::string_view text) {
  Words words(text.size() / 4 + 1);
  std::memcpy(words.data(), text.data(), text.size());
  return words;
}

Id LaneType(const Array& array, Shader& s) {
  return array.bits < 32 ? s.IntegerType(array.bits) : s.TypeId(array.type);
}

Id Chain(const Array& array, Id type, const Vals& indices) {
  Shader& s = *indices[0].shader;
  Words operands = {array.variable};
  if (array.storage == StorageClass::StorageBuffer) {
    operands.push_back(s.U32(0).id);
  }
  for (const Val index : indices) operands.push_back(index.id);
  return s.Emit(Op::OpAccessChain, s.PointerTo(array.storage, type), operands);
}

Id LanePointer(const Array& array, Val index) {
  return Chain(array, LaneType(array, *index.shader),
               array.lanes == 1 ? Vals{index} : Vals{index >> 2, index & 3});
}

}  // namespace

Var::Var(Val initial)
    : pointer_{initial.shader, initial.shader->NewLocal(initial.type),
               initial.type} {
  set(initial);
}

Val Var::get() const {
  return pointer_.shader->Apply(Op::OpLoad, pointer_.type, {pointer_.id});
}

void Var::set(Val value) const {
  pointer_.shader->EmitVoid(Op::OpStore, {pointer_.id, value.id});
}

Val Array::LoadLane(Val index) const {
  Shader& s = *index.shader;
  const Id lane =
      s.Emit(Op::OpLoad, LaneType(*this, s), {LanePointer(*this, index)});
  return bits < 32 ? s.Apply(Op::OpUConvert, type, {lane})
                   : Val{&s, lane, type};
}

void Array::StoreLane(Val index, Val value) const {
  Shader& s = *index.shader;
  const Id lane = bits < 32
                      ? s.Emit(Op::OpUConvert, LaneType(*this, s), {value.id})
                      : value.id;
  s.EmitVoid(Op::OpStore, {LanePointer(*this, index), lane});
}

Vals Array::Load(Val index) const {
  if (lanes == 1) return {LoadLane(index)};
  Shader& s = *index.shader;
  const Id element = s.TypeId(type, lanes);
  const Id whole =
      s.Emit(Op::OpLoad, element, {Chain(*this, element, {index})});
  Vals values;
  for (int lane = 0; lane < lanes; ++lane) {
    values.push_back(
        s.Apply(Op::OpCompositeExtract, type, {whole, Word(lane)}));
  }
  return values;
}

void Array::Store(Val index, std::span<const Val> values) const {
  if (lanes == 1) return StoreLane(index, values[0]);
  Shader& s = *index.shader;
  const Id element = s.TypeId(type, lanes);
  Words parts;
  for (const Val value : values) parts.push_back(value.id);
  s.EmitVoid(Op::OpStore, {Chain(*this, element, {index}),
                           s.Emit(Op::OpCompositeConstruct, element, parts)});
}

Val Array::Atomic(Op op, Val index, Val value) const {
  Shader& s = *index.shader;
  return s.Apply(op, type,
                 {LanePointer(*this, index), s.U32(Word(spv::Scope::Device)).id,
                  s.U32(0).id, value.id});
}

Val Array::CompareExchange(Val index, Val expected, Val value) const {
  Shader& s = *index.shader;
  return s.Apply(Op::OpAtomicCompareExchange, type,
                 {LanePointer(*this, index), s.U32(Word(spv::Scope::Device)).id,
                  s.U32(0).id, s.U32(0).id, value.id, expected.id});
}

Shader::Shader(int threads) : threads_(threads) {
  const Id index = NewGlobal(StorageClass::Input, TypeId(Type::kU32));
  Decorate(index, spv::Decoration::BuiltIn,
           {Word(spv::BuiltIn::LocalInvocationIndex)});
  local_index_ = {this, EmitFirst(Op::OpLoad, TypeId(Type::kU32), {index})};
  const Id group = NewGlobal(StorageClass::Input, TypeId(Type::kU32, 3));
  Decorate(group, spv::Decoration::BuiltIn, {Word(spv::BuiltIn::WorkgroupId)});
  group_id_ = EmitFirst(Op::OpLoad, TypeId(Type::kU32, 3), {group});
}

Val Shader::GroupId(uint32_t axis) {
  return Apply(Op::OpCompositeExtract, Type::kU32, {group_id_, axis});
}

Id Shader::Intern(Op op, const Words& operands, Id type) {
  Words key = {Word(op), type};
  key.insert(key.end(), operands.begin(), operands.end());
  const auto [entry, is_new] = interned_.try_emplace(std::move(key), next_id_);
  if (is_new) {
    Write(globals_, op, type != 0 ? Words{type, next_id_} : Words{next_id_},
          operands);
    ++next_id_;
  }
  return entry->second;
}

Id Shader::IntegerType(int bits) {
  using enum spv::Capability;
  if (bits != 32) {
    capabilities_.insert(bits == 8    ? StorageBuffer8BitAccess
                         : bits == 16 ? StorageBuffer16BitAccess
                                      : Int64);
  }
  return Intern(Op::OpTypeInt, {Word(bits), 0});
}

Id Shader::TypeId(Type type, int lanes) {
  if (lanes > 1) return Intern(Op::OpTypeVector, {TypeId(type), Word(lanes)});
  if (type == Type::kBool) return Intern(Op::OpTypeBool, {});
  if (!IsFloat(type)) return IntegerType(BitsOf(type));
  if (type == Type::kF64) capabilities_.insert(spv::Capability::Float64);
  return Intern(Op::OpTypeFloat, {Word(BitsOf(type))});
}

Id Shader::PointerTo(StorageClass storage, Id pointee) {
  return Intern(Op::OpTypePointer, {Word(storage), pointee});
}

Val Shader::FromBits(Type type, uint64_t bits) {
  if (type == Type::kBool) {
    const Op op = bits != 0 ? Op::OpConstantTrue : Op::OpConstantFalse;
    return {this, Intern(op, {}, TypeId(type)), type};
  }
  Words words = {Word(bits)};
  if (BitsOf(type) == 64) words.push_back(Word(bits >> 32));
  return {this, Intern(Op::OpConstant, words, TypeId(type)), type};
}

Val Shader::PushConstant(uint32_t index) {
  push_count_ = std::max(push_count_, index + 1);
  const Id word = TypeId(Type::kU32);
  const Id pointer =
      EmitFirst(Op::OpAccessChain, PointerTo(StorageClass::PushConstant, word),
                {push_block_, U32(index).id});
  return {this, EmitFirst(Op::OpLoad, word, {pointer})};
}

void Shader::Decorate(Id id, spv::Decoration decoration, const Words& values) {
  Write(decorations_, Op::OpDecorate, {id, Word(decoration)}, values);
}

Id Shader::NewGlobal(StorageClass storage, Id type, Id initializer) {
  const Id pointer = PointerTo(storage, type);
  Write(globals_, Op::OpVariable, {pointer, next_id_, Word(storage)},
        initializer != 0 ? Words{initializer} : Words{});
  interface_.push_back(next_id_);
  return next_id_++;
}

Id Shader::NewLocal(Type type) {
  const Id pointer = PointerTo(StorageClass::Function, TypeId(type));
  Write(locals_, Op::OpVariable,
        {pointer, next_id_, Word(StorageClass::Function)});
  return next_id_++;
}

// A struct of its own, with `count` members that lie `bytes` apart.
Id Shader::BlockOf(Id member, uint32_t count, uint32_t bytes) {
  const Id block = next_id_++;
  Write(globals_, Op::OpTypeStruct, {block}, Words(count, member));
  Decorate(block, spv::Decoration::Block);
  for (uint32_t i = 0; i < count; ++i) {
    Write(decorations_, Op::OpMemberDecorate,
          {block, i, Word(spv::Decoration::Offset), i * bytes});
  }
  return block;
}

Array Shader::Buffer(int bits, int lanes, spv::Decoration promise) {
  const Type type = bits == 64 ? Type::kU64 : Type::kU32;
  const Id row = Intern(Op::OpTypeRuntimeArray,
                        {lanes > 1 ? TypeId(type, lanes) : IntegerType(bits)});
  if (laid_out_.insert(row).second) {
    Decorate(row, spv::Decoration::ArrayStride, {Word(lanes * bits / 8)});
  }
  const Id variable =
      NewGlobal(StorageClass::StorageBuffer, BlockOf(row, 1, 0));
  Decorate(variable, spv::Decoration::DescriptorSet, {0});
  Decorate(variable, spv::Decoration::Binding, {bindings_++});
  Decorate(variable, promise);
  return {variable, StorageClass::StorageBuffer, type, bits, lanes};
}

Array Shader::Shared(Type type, int length, int lanes) {
  const Id row = Intern(Op::OpTypeArray, {TypeId(type, lanes), U32(length).id});
  return {NewGlobal(StorageClass::Workgroup, row), StorageClass::Workgroup,
          type, BitsOf(type), lanes};
}

Array Shader::Table(std::span<const uint32_t> words) {
  Words elements;
  for (const uint32_t word : words) elements.push_back(U32(word).id);
  const Id row =
      Intern(Op::OpTypeArray, {TypeId(Type::kU32), U32(std::ssize(words)).id});
  return {NewGlobal(StorageClass::Private, row,
                    Intern(Op::OpConstantComposite, elements, row)),
          StorageClass::Private};
}

Id Shader::Emit(Op op, Id type, const Words& operands) {
  Write(body_, op, {type, next_id_}, operands);
  return next_id_++;
}

Id Shader::EmitFirst(Op op, Id type, const Words& operands) {
  Write(prologue_, op, {type, next_id_}, operands);
  return next_id_++;
}

void Shader::EmitVoid(Op op, const Words& operands) {
  Write(body_, op, operands);
}

Val Shader::Extended(uint32_t instruction, Type type, Words operands) {
  operands.insert(operands.begin(), {glsl_, instruction});
  return Apply(Op::OpExtInst, type, operands);
}

void Shader::If(Val condition, const Block& yes, const Block& no) {
  const Id first = next_id_++;
  const Id merge = next_id_++;
  const Id second = no ? next_id_++ : merge;
  EmitVoid(Op::OpSelectionMerge, {merge, 0});
  EmitVoid(Op::OpBranchConditional, {condition.id, first, second});
  Label(first);
  yes();
  EmitVoid(Op::OpBranch, {merge});
  if (no) {
    Label(second);
    no();
    EmitVoid(Op::OpBranch, {merge});
  }
  Label(merge);
}

void Shader::While(const std::function<Val()>& condition, const Block& body,
                   bool unroll) {
  const Id header = next_id_++;
  const Id test = next_id_++;
  const Id inside = next_id_++;
  const Id again = next_id_++;
  const Id merge = next_id_++;
  EmitVoid(Op::OpBranch, {header});
  Label(header);
  EmitVoid(Op::OpLoopMerge,
           {merge, again, unroll ? Word(spv::LoopControlMask::Unroll) : 0});
  EmitVoid(Op::OpBranch, {test});
  Label(test);
  EmitVoid(Op::OpBranchConditional, {condition().id, inside, merge});
  Label(inside);
  body();
  EmitVoid(Op::OpBranch, {again});
  Label(again);
  EmitVoid(Op::OpBranch, {header});
  Label(merge);
}

void Shader::For(Val begin, Val end, Val step,
                 const std::function<void(Val)>& body, bool unroll) {
  const Var index(begin);
  While([&] { return index.get() < end; },
        [&] {
          const Val now = index.get();
          body(now);
          index.set(now + step);
        },
        unroll);
}

void Shader::Barrier() {
  using enum spv::MemorySemanticsMask;
  const Id workgroup = U32(Word(spv::Scope::Workgroup)).id;
  EmitVoid(Op::OpControlBarrier,
           {workgroup, workgroup,
            U32(Word(AcquireRelease) | Word(WorkgroupMemory)).id});
}

Words Shader::Finish(const FloatModes& float32, const FloatModes& float64) {
  if (push_count_ > 0) {
    const Id pointer = PointerTo(StorageClass::PushConstant,
                                 BlockOf(TypeId(Type::kU32), push_count_, 4));
    Write(globals_, Op::OpVariable,
          {pointer, push_block_, Word(StorageClass::PushConstant)});
    interface_.push_back(push_block_);
  }
  const Id nothing = Intern(Op::OpTypeVoid, {});
  const Id signature = Intern(Op::OpTypeFunction, {nothing});
  const Id main = next_id_++;
  const Id entry = next_id_++;

  using Mode = spv::ExecutionMode;
  using Capability = spv::Capability;
  Words modes;
  Write(modes, Op::OpExecutionMode,
        {main, Word(Mode::LocalSize), Word(threads_), 1, 1});
  const auto ask = [&](bool FloatModes::* offered, Mode mode,
                       Capability capability) {
    for (const uint32_t bits : {32, 64}) {
      if (!((bits == 32 ? float32 : float64).*offered) ||
          !interned_.contains({Word(Op::OpTypeFloat), 0, bits})) {
        continue;
      }
      capabilities_.insert(capability);
      Write(modes, Op::OpExecutionMode, {main, Word(mode), bits});
    }
  };
  ask(&FloatModes::special_values, Mode::SignedZeroInfNanPreserve,
      Capability::SignedZeroInfNanPreserve);
  ask(&FloatModes::subnormals, Mode::DenormPreserve,
      Capability::DenormPreserve);
  ask(&FloatModes::round_to_even, Mode::RoundingModeRTE,
      Capability::RoundingModeRTE);

  Words out = {spv::MagicNumber, kVersion, 0, next_id_, 0};
  const auto append = [&](const Words& section) {
    out.insert(out.end(), section.begin(), section.end());
  };
  for (const Capability capability : capabilities_) {
    Write(out, Op::OpCapability, {Word(capability)});
  }
  Write(out, Op::OpExtInstImport, {glsl_}, Text("GLSL.std.450"));
  Write(out, Op::OpMemoryModel,
        {Word(spv::AddressingModel::Logical), Word(spv::MemoryModel::GLSL450)});
  Words point = Text("main");
  point.insert(point.end(), interface_.begin(), interface_.end());
  Write(out, Op::OpEntryPoint, {Word(spv::ExecutionModel::GLCompute), main},
        point);
  append(modes);
  append(decorations_);
  append(globals_);
  Write(out, Op::OpFunction, {nothing, main, 0, signature});
  Write(out, Op::OpLabel, {entry});
  append(locals_);
  append(prologue_);
  append(body_);
  Write(out, Op::OpReturn, {});
  Write(out, Op::OpFunctionEnd, {});
  return out;
}

}  // namespace tfn::vulkan
