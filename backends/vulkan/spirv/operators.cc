#include "backends/vulkan/spirv/operators.h"

#include <bit>

#include "spirv/unified1/GLSL.std.450.h"

namespace tfn::vulkan {
namespace {

using enum spv::Op;

// One operator's instruction for each kind of type.
struct Forms {
  spv::Op For(Type type) const {
    if (type == Type::kBool) return logical;
    if (IsFloat(type)) return real;
    return IsSigned(type) ? with_sign : without_sign;
  }

  spv::Op without_sign, with_sign, real = OpNop, logical = OpNop;
};

Val Binary(const Forms& forms, Arg left, Arg right, bool compares = false) {
  const Val x = left.Beside(right);
  const Val y = right.Beside(left);
  const Val result = x.shader->Apply(
      forms.For(x.type), compares ? Type::kBool : x.type, {x.id, y.id});
  if (IsFloat(result.type)) {
    x.shader->Decorate(result.id, spv::Decoration::NoContraction);
  }
  return result;
}

}  // namespace

Val Arg::Beside(const Arg& other) const {
  if (value_.shader != nullptr) return value_;
  const Type type = other.value_.type;
  uint64_t bits = whole_;
  if (type == Type::kF64) bits = std::bit_cast<uint64_t>(real_);
  if (type == Type::kF32) {
    bits = std::bit_cast<uint32_t>(static_cast<float>(real_));
  }
  return other.value_.shader->FromBits(type, bits);
}

Val operator+(Arg x, Arg y) { return Binary({OpIAdd, OpIAdd, OpFAdd}, x, y); }
Val operator-(Arg x, Arg y) { return Binary({OpISub, OpISub, OpFSub}, x, y); }
Val operator*(Arg x, Arg y) { return Binary({OpIMul, OpIMul, OpFMul}, x, y); }
Val operator/(Arg x, Arg y) { return Binary({OpUDiv, OpSDiv, OpFDiv}, x, y); }
Val operator%(Arg x, Arg y) { return Binary({OpUMod, OpNop}, x, y); }

Val operator-(Val x) {
  if (!IsFloat(x.type)) return 0 - x;
  const uint64_t sign = uint64_t{1} << (BitsOf(x.type) - 1);
  return As(As(x, UnsignedLike(x.type)) ^ sign, x.type);
}

Val operator&(Arg x, Arg y) {
  return Binary({OpBitwiseAnd, OpBitwiseAnd, OpNop, OpLogicalAnd}, x, y);
}
Val operator|(Arg x, Arg y) {
  return Binary({OpBitwiseOr, OpBitwiseOr, OpNop, OpLogicalOr}, x, y);
}
Val operator^(Arg x, Arg y) {
  return Binary({OpBitwiseXor, OpBitwiseXor, OpNop, OpLogicalNotEqual}, x, y);
}
Val operator!(Val x) {
  return x.shader->Apply(x.type == Type::kBool ? OpLogicalNot : OpNot, x.type,
                         {x.id});
}
Val operator<<(Arg x, Arg count) {
  return Binary({OpShiftLeftLogical, OpShiftLeftLogical}, x, count);
}
Val operator>>(Arg x, Arg count) {
  return Binary({OpShiftRightLogical, OpShiftRightArithmetic}, x, count);
}

Val Eq(Arg x, Arg y) {
  return Binary({OpIEqual, OpIEqual, OpFOrdEqual, OpLogicalEqual}, x, y, true);
}
Val Ne(Arg x, Arg y) {
  return Binary({OpINotEqual, OpINotEqual, OpFUnordNotEqual, OpLogicalNotEqual},
                x, y, true);
}
Val operator<(Arg x, Arg y) {
  return Binary({OpULessThan, OpSLessThan, OpFOrdLessThan}, x, y, true);
}
Val operator<=(Arg x, Arg y) {
  return Binary({OpULessThanEqual, OpSLessThanEqual, OpFOrdLessThanEqual}, x, y,
                true);
}

Val Select(Val condition, Arg yes, Arg no) {
  const Val x = yes.Beside(no);
  return x.shader->Apply(OpSelect, x.type,
                         {condition.id, x.id, no.Beside(yes).id});
}

Val Min(Arg x, Arg y) { return Select(y < x, y, x); }
Val Max(Arg x, Arg y) { return Select(x < y, y, x); }

Val MulAdd(Val x, Arg y, Arg z) {
  if (!IsFloat(x.type)) return x * y + z;
  return x.shader->Extended(GLSLstd450Fma, x.type,
                            {x.id, y.Beside(x).id, z.Beside(x).id});
}

Val MulHigh(Val x, Arg y) {
  Shader& s = *x.shader;
  const Id word = s.TypeId(Type::kU32);
  const Id both = s.Emit(OpUMulExtended, s.Intern(OpTypeStruct, {word, word}),
                         {x.id, y.Beside(x).id});
  return s.Apply(OpCompositeExtract, Type::kU32, {both, 1});
}

Val Glsl(uint32_t instruction, Val x) {
  return x.shader->Extended(instruction, x.type, {x.id});
}

Val As(Val x, Type type) {
  if (IsFloat(x.type) == IsFloat(type)) return {x.shader, x.id, type};
  return x.shader->Apply(OpBitcast, type, {x.id});
}

Val To(Val x, Type type) {
  Shader& s = *x.shader;
  if (x.type == type) return x;
  if (type == Type::kBool) return Ne(x, 0);
  if (x.type == Type::kBool) return Select(x, Like({&s, 0, type}, 1), 0);
  if (IsFloat(x.type) || IsFloat(type)) {
    const spv::Op op =
        IsFloat(x.type)
            ? Forms{OpConvertFToU, OpConvertFToS, OpFConvert}.For(type)
            : Forms{OpConvertUToF, OpConvertSToF}.For(x.type);
    const Val result = s.Apply(op, type, {x.id});
    // Or a driver merges two conversions, and skips the rounding between them.
    s.Decorate(result.id, spv::Decoration::NoContraction);
    return result;
  }
  if (BitsOf(x.type) == BitsOf(type)) return As(x, type);
  return s.Apply(Forms{OpUConvert, OpSConvert}.For(x.type), type, {x.id});
}

}  // namespace tfn::vulkan
