// Element types.

#ifndef CORE_TENSOR_DTYPE_H_
#define CORE_TENSOR_DTYPE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/tensor/half.h"

namespace tfn {

// The numbers are those of TensorFlow's DataType and of the plugin ABI.
enum class DType : uint8_t {
  kInvalid = 0,
  kFloat32 = 1,
  kFloat64 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,  // On the host only.
  kInt64 = 9,
  kBool = 10,
  kBFloat16 = 14,
  kUInt16 = 17,
  kFloat16 = 19,
  kResource = 20,  // A scalar that refers to a Variable.
  kVariant = 21,   // A scalar that holds a TensorList.
  kUInt32 = 22,
  kUInt64 = 23,
};

// A set of dtypes, with one bit for each.
using DTypeSet = uint32_t;

template <typename... DTypes>
constexpr DTypeSet SetOf(DTypes... dtypes) {
  return ((DTypeSet{1} << static_cast<int>(dtypes)) | ...);
}
constexpr bool IsIn(DType dtype, DTypeSet set) {
  return (SetOf(dtype) & set) != 0;
}

inline constexpr DTypeSet kFloats =
    SetOf(DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64);
inline constexpr DTypeSet kSigned =
    SetOf(DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64);
inline constexpr DTypeSet kUnsigned =
    SetOf(DType::kUInt8, DType::kUInt16, DType::kUInt32, DType::kUInt64);
inline constexpr DTypeSet kIndices = SetOf(DType::kInt32, DType::kInt64);
inline constexpr DTypeSet kIntegers = kSigned | kUnsigned;
inline constexpr DTypeSet kNumbers = kFloats | kIntegers;
inline constexpr DTypeSet kBools = SetOf(DType::kBool);
inline constexpr DTypeSet kStrings = SetOf(DType::kString);
// Those whose elements are plain bytes, which a device can hold.
inline constexpr DTypeSet kPlain = kNumbers | kBools;
inline constexpr DTypeSet kData = kPlain | kStrings;
inline constexpr DTypeSet kAnyDType =
    kData | SetOf(DType::kResource, DType::kVariant);

constexpr bool IsFloat(DType dtype) { return IsIn(dtype, kFloats); }
constexpr bool IsInteger(DType dtype) { return IsIn(dtype, kIntegers); }
constexpr bool IsPlain(DType dtype) { return IsIn(dtype, kPlain); }

// Bytes in one element. A string element is a std::string.
constexpr size_t SizeOf(DType dtype) {
  using enum DType;
  if (IsIn(dtype, SetOf(kFloat32, kInt32, kUInt32))) return 4;
  if (IsIn(dtype, SetOf(kFloat64, kInt64, kUInt64))) return 8;
  if (IsIn(dtype, SetOf(kBool, kInt8, kUInt8))) return 1;
  if (IsPlain(dtype)) return 2;
  return dtype == kString ? sizeof(std::string) : 0;
}

std::span<const DType> AllDTypes();
std::string_view NameOf(DType dtype);  // "float32".
std::string NamesOf(DTypeSet set);     // "int32 or int64".
std::optional<DType> DTypeFromNumber(int64_t number);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(NameOf(dtype));
}

template <typename T>
inline constexpr DType kDTypeOf = DType::kInvalid;
template <>
inline constexpr DType kDTypeOf<float> = DType::kFloat32;
template <>
inline constexpr DType kDTypeOf<double> = DType::kFloat64;
template <>
inline constexpr DType kDTypeOf<Float16> = DType::kFloat16;
template <>
inline constexpr DType kDTypeOf<BFloat16> = DType::kBFloat16;
template <>
inline constexpr DType kDTypeOf<int8_t> = DType::kInt8;
template <>
inline constexpr DType kDTypeOf<int16_t> = DType::kInt16;
template <>
inline constexpr DType kDTypeOf<int32_t> = DType::kInt32;
template <>
inline constexpr DType kDTypeOf<int64_t> = DType::kInt64;
template <>
inline constexpr DType kDTypeOf<uint8_t> = DType::kUInt8;
template <>
inline constexpr DType kDTypeOf<uint16_t> = DType::kUInt16;
template <>
inline constexpr DType kDTypeOf<uint32_t> = DType::kUInt32;
template <>
inline constexpr DType kDTypeOf<uint64_t> = DType::kUInt64;
template <>
inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <>
inline constexpr DType kDTypeOf<std::string> = DType::kString;

// Calls `visit.template operator()<T>()` with the element type of `dtype`.
// Only the types in `kSet` are compiled; returns false for any other.
template <DTypeSet kSet, typename Visitor>
bool VisitDType(DType dtype, const Visitor& visit) {
  const auto attempt = [&]<typename T>(std::type_identity<T>) {
    if constexpr (IsIn(kDTypeOf<T>, kSet)) {
      if (dtype == kDTypeOf<T>) {
        visit.template operator()<T>();
        return true;
      }
    }
    return false;
  };
  return [&]<typename... Ts>() {
    return (attempt(std::type_identity<Ts>()) || ...);
  }.template operator()<float, int32_t, int64_t, bool, double, Float16,
                        BFloat16, int8_t, int16_t, uint8_t, uint16_t, uint32_t,
                        uint64_t, std::string>();
}

}  // namespace tfn

#endif  // CORE_TENSOR_DTYPE_H_
