#include "backends/vulkan/kernels/kernel.h"

#include <algorithm>
#include <bit>

#include "backends/common/fused_loop.h"
#include "core/plugin/sdk_program.h"
#include "spirv/unified1/GLSL.std.450.h"

namespace tfn::vulkan {

namespace sdk = tracefn::sdk;

Val Elements::Load(Val index) const {
  const Val at = At(index);
  if (bits_ == array_.bits) return Decode(array_.LoadLane(at), dtype_);
  const int in_word = 32 / bits_;
  const Val word = array_.LoadLane(at / in_word);
  return Decode((word >> at % in_word * bits_) & ((1 << bits_) - 1), dtype_);
}

void Elements::Store(Val index, Val value) const {
  const Val at = At(index);
  const Val bits = Encode(value, dtype_);
  if (bits_ == array_.bits) return array_.StoreLane(at, bits);
  // Other threads write the rest of the word.
  const int in_word = 32 / bits_;
  const Val shift = at % in_word * bits_;
  const int mask = (1 << bits_) - 1;
  array_.Atomic(spv::Op::OpAtomicAnd, at / in_word, !(mask << shift));
  array_.Atomic(spv::Op::OpAtomicOr, at / in_word, (bits & mask) << shift);
}

Vals Elements::Load(Val index, int count) const {
  Vals values;
  if (lanes() == 4 && count == 4) {
    values = array_.Load(At(index) >> 2);
    for (Val& value : values) value = Decode(value, dtype_);
    return values;
  }
  for (int i = 0; i < count; ++i) values.push_back(Load(index + i));
  return values;
}

void Elements::Store(Val index, std::span<const Val> values) const {
  if (lanes() == 4 && values.size() == 4) {
    Vals words;
    for (const Val value : values) words.push_back(Encode(value, dtype_));
    return array_.Store(At(index) >> 2, words);
  }
  for (size_t i = 0; i < values.size(); ++i) Store(index + i, values[i]);
}

// Granlund and Montgomery, "Division by invariant integers using
// multiplication" (1994).
std::pair<Val, Val> Divisor::Split(Val n) const {
  const Val quotient = magic_ ? (MulHigh(n, *magic_) + n) >>
                                    (Glsl(GLSLstd450FindUMsb, value_ - 1) + 1)
                              : n / value_;
  return {quotient, n - quotient * value_};
}

Kernel::Kernel(Target& target, std::string name, int threads, bool may_alias)
    : Shader(threads),
      target_(target),
      may_alias_(may_alias),
      launch_{.name = std::move(name)} {}

Val Kernel::Size(int64_t value) {
  Words& parameters = launch_.parameters;
  if (std::ssize(parameters) == target_.capabilities().parameters) {
    return U32(value);
  }
  parameters.push_back(static_cast<uint32_t>(value));
  return PushConstant(parameters.size() - 1);
}

Val Kernel::Number(tfn_dtype dtype, uint64_t bits) {
  Val word = Size(static_cast<uint32_t>(bits));
  if (sdk::DTypeSize(dtype) == 8) {
    word = To(word, Type::kU64) |
           (To(Size(static_cast<uint32_t>(bits >> 32)), Type::kU64) << 32);
  }
  return Decode(word, dtype);
}

Val Kernel::Real(tfn_dtype dtype, double value) {
  return Number(dtype, dtype == TFN_FLOAT64 ? std::bit_cast<uint64_t>(value)
                                            : std::bit_cast<uint32_t>(
                                                  static_cast<float>(value)));
}

Val Kernel::Literal(tfn_dtype dtype, uint64_t bits) {
  const int64_t spare = 64 - 8 * sdk::DTypeSize(dtype);
  return Decode(
      FromBits(UnsignedLike(RegisterType(dtype)), bits << spare >> spare),
      dtype);
}

Val Kernel::Identity(tfn_op combiner, tfn_dtype dtype) {
  return Literal(dtype, fusion::IdentityBits(combiner, dtype));
}

Divisor Kernel::DivisorOf(int64_t value, bool in_code) {
  const uint64_t d = std::max<int64_t>(value, 1);
  Divisor divisor;
  divisor.value_ =
      in_code ? U32(static_cast<int64_t>(d)) : Size(static_cast<int64_t>(d));
  if (!in_code) {
    divisor.magic_ =
        Size(static_cast<int64_t>(((std::bit_ceil(d) - d) << 32) / d + 1));
  }
  return divisor;
}

Array Kernel::Bind(Place place, bool writes, int bits, int lanes) {
  launch_.bindings.push_back({place.buffer, writes});
  using enum spv::Decoration;
  return Buffer(bits, lanes,
                may_alias_ ? Aliased
                : writes   ? Restrict
                           : NonWritable);
}

Elements Kernel::Access(Place place, tfn_dtype dtype, bool aligned,
                        bool writes) {
  const Capabilities& can = target_.capabilities();
  const int64_t size = sdk::DTypeSize(dtype);
  const bool packed =
      (size == 1 && !can.storage8) || (size == 2 && !can.storage16);
  Elements elements;
  elements.dtype_ = dtype;
  elements.bits_ = 8 * static_cast<int>(size);
  elements.array_ =
      Bind(place, writes, packed ? 32 : elements.bits_,
           aligned && size == 4 && place.offset % 16 == 0 ? 4 : 1);
  if (place.offset != 0) elements.start_ = Size(place.offset / size);
  return elements;
}

Elements Kernel::Read(Place place, tfn_dtype dtype, bool aligned) {
  return Access(place, dtype, aligned, /*writes=*/false);
}

Elements Kernel::Write(Place place, tfn_dtype dtype, bool aligned) {
  return Access(place, dtype, aligned, /*writes=*/true);
}

void Kernel::Fail(Val condition, uint32_t check,
                  const std::function<void(const Array&)>& details) {
  if (!status_) {
    status_ = Bind(target_.status(), /*writes=*/true, 32, 1);
    owner_ = Size(check);
  }
  If(condition, [&] {
    const Val owner =
        status_->CompareExchange(U32(kStatusOwner), U32(0), owner_);
    const auto record = [&] {
      status_->Atomic(spv::Op::OpAtomicUMax, U32(kStatusCheck), Size(~check));
      if (details) details(*status_);
    };
    // An owner with details has one thread that fails, so if it is the owner
    // already, that is from an earlier iteration.
    If(details ? Eq(owner, 0) : Eq(owner, 0) | Eq(owner, owner_), record);
  });
}

Val Kernel::GroupNumber() { return GroupId(1) * kGroupsInRow + GroupId(0); }

void Kernel::ForEachGroup(int64_t count, const std::function<void(Val)>& body) {
  const Val group = GroupNumber();
  If(group < Size(count), [&] { body(group); });
  Submit(count);
}

void Kernel::ForEachThread(int64_t count,
                           const std::function<void(Val)>& body) {
  const Val thread = GroupNumber() * threads() + local_index();
  If(thread < Size(count), [&] { body(thread); });
  Submit(CeilDiv(count, threads()));
}

void Kernel::Submit(int64_t groups) {
  if (groups == 0) return;
  const Capabilities& can = target_.capabilities();
  launch_.groups = groups;
  launch_.code = Finish(can.float32_modes, can.float64_modes);
  target_.Add(std::move(launch_));
}

tfn_dtype RawDType(tfn_dtype dtype) {
  constexpr tfn_dtype kBySize[] = {TFN_UINT8, TFN_UINT16, TFN_UINT32,
                                   TFN_UINT64};
  return kBySize[std::countr_zero(
      static_cast<uint64_t>(sdk::DTypeSize(dtype)))];
}

}  // namespace tfn::vulkan
