// The table of element types, and all that follows from it.

#ifndef CORE_TENSOR_DTYPE_H_
#define CORE_TENSOR_DTYPE_H_

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/tensor/half.h"

namespace tfn {

using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

// One entry for each dtype of an array, in the order in which messages list
// them. The columns are the enumerator, its number in TensorFlow's DataType and
// in the plugin ABI, the name, the class, the C++ type of an element, and
// NumPy's code if NumPy has the dtype.
// clang-format off
#define TFN_ARRAY_DTYPES(X)                                       \
  X(kFloat16,    19, "float16",    kFloat,    Float16,     "f2")  \
  X(kBFloat16,   14, "bfloat16",   kFloat,    BFloat16,    "")    \
  X(kFloat32,     1, "float32",    kFloat,    float,       "f4")  \
  X(kFloat64,     2, "float64",    kFloat,    double,      "f8")  \
  X(kComplex64,   8, "complex64",  kComplex,  Complex64,   "c8")  \
  X(kComplex128, 18, "complex128", kComplex,  Complex128,  "c16") \
  X(kInt8,        6, "int8",       kSigned,   int8_t,      "i1")  \
  X(kInt16,       5, "int16",      kSigned,   int16_t,     "i2")  \
  X(kInt32,       3, "int32",      kSigned,   int32_t,     "i4")  \
  X(kInt64,       9, "int64",      kSigned,   int64_t,     "i8")  \
  X(kUInt8,       4, "uint8",      kUnsigned, uint8_t,     "u1")  \
  X(kUInt16,     17, "uint16",     kUnsigned, uint16_t,    "u2")  \
  X(kUInt32,     22, "uint32",     kUnsigned, uint32_t,    "u4")  \
  X(kUInt64,     23, "uint64",     kUnsigned, uint64_t,    "u8")  \
  X(kBool,       10, "bool",       kBool,     bool,        "b1")  \
  X(kString,      7, "string",     kString,   std::string, "")
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): the columns are names and types.
enum class DType : uint8_t {
  kInvalid = 0,
  // A tensor of these two is a handle: a scalar that refers to a
  // Tensor::Object.
  kResource = 20,  // To shared, mutable state, such as a variable.
  kVariant = 21,   // To a value, such as a list.
#define TFN_ENUMERATOR(dtype, number, ...) dtype = number,
  TFN_ARRAY_DTYPES(TFN_ENUMERATOR)
#undef TFN_ENUMERATOR
};

enum class DTypeClass : uint8_t {
  kFloat,
  kComplex,
  kSigned,
  kUnsigned,
  kBool,
  kString,
  kHandle,
};

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  DTypeClass dtype_class;
  uint8_t size = 0;             // Of an element, in bytes.
  std::string_view numpy_code;  // Without a byte order.
};

inline constexpr DTypeInfo kDTypeTable[] = {
#define TFN_ENTRY(dtype, number, name, dtype_class, T, numpy_code) \
  {DType::dtype, name, DTypeClass::dtype_class, sizeof(T), numpy_code},
    TFN_ARRAY_DTYPES(TFN_ENTRY)
#undef TFN_ENTRY
    // Handles have no elements.
    {DType::kResource, "resource", DTypeClass::kHandle},
    {DType::kVariant, "variant", DTypeClass::kHandle},
};

// The dtype whose elements have the C++ type T.
template <typename T>
inline constexpr DType kDTypeOf = DType::kInvalid;
#define TFN_DTYPE_OF(dtype, number, name, dtype_class, T, ...) \
  template <>                                                  \
  inline constexpr DType kDTypeOf<T> = DType::dtype;
TFN_ARRAY_DTYPES(TFN_DTYPE_OF)
#undef TFN_DTYPE_OF

// A set of dtypes, with one bit for each.
using DTypeSet = uint32_t;

template <typename... DTypes>
constexpr DTypeSet SetOf(DTypes... dtypes) {
  return ((DTypeSet{1} << static_cast<int>(dtypes)) | ...);
}
constexpr bool IsIn(DType dtype, DTypeSet set) {
  return (SetOf(dtype) & set) != 0;
}

constexpr DTypeSet SetOfClass(DTypeClass dtype_class) {
  DTypeSet set = 0;
  for (const DTypeInfo& info : kDTypeTable) {
    if (info.dtype_class == dtype_class) set |= SetOf(info.dtype);
  }
  return set;
}

inline constexpr DTypeSet kFloats = SetOfClass(DTypeClass::kFloat);
inline constexpr DTypeSet kComplexes = SetOfClass(DTypeClass::kComplex);
inline constexpr DTypeSet kSigned = SetOfClass(DTypeClass::kSigned);
inline constexpr DTypeSet kUnsigned = SetOfClass(DTypeClass::kUnsigned);
inline constexpr DTypeSet kBools = SetOfClass(DTypeClass::kBool);
inline constexpr DTypeSet kStrings = SetOfClass(DTypeClass::kString);
inline constexpr DTypeSet kIndices = SetOf(DType::kInt32, DType::kInt64);
inline constexpr DTypeSet kIntegers = kSigned | kUnsigned;
inline constexpr DTypeSet kNumbers = kFloats | kIntegers;  // Real ones.
inline constexpr DTypeSet kArithmetic = kNumbers | kComplexes;
inline constexpr DTypeSet kInexact = kFloats | kComplexes;  // Have gradients.
// The dtypes that primitives compute in.
inline constexpr DTypeSet kReals = kNumbers | kBools;
// The dtypes whose elements are plain bytes, which a device can hold.
inline constexpr DTypeSet kPlain = kReals | kComplexes;
inline constexpr DTypeSet kData = kPlain | kStrings;  // All but handles.
inline constexpr DTypeSet kAnyDType = kData | SetOfClass(DTypeClass::kHandle);

constexpr bool IsFloat(DType dtype) { return IsIn(dtype, kFloats); }
constexpr bool IsComplex(DType dtype) { return IsIn(dtype, kComplexes); }
constexpr bool IsInexact(DType dtype) { return IsIn(dtype, kInexact); }
constexpr bool IsInteger(DType dtype) { return IsIn(dtype, kIntegers); }
constexpr bool IsPlain(DType dtype) { return IsIn(dtype, kPlain); }

// The dtype of a complex number's parts; any other dtype itself.
constexpr DType RealDTypeOf(DType dtype) {
  if (!IsComplex(dtype)) return dtype;
  return dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}
// The narrowest complex dtype that holds an inexact one.
constexpr DType ComplexDTypeOf(DType dtype) {
  return RealDTypeOf(dtype) == DType::kFloat64 ? DType::kComplex128
                                               : DType::kComplex64;
}

// The table's sizes, by the dtype's number.
inline constexpr auto kDTypeSizes = [] {
  std::array<uint8_t, 8 * sizeof(DTypeSet)> sizes{};
  for (const DTypeInfo& info : kDTypeTable) {
    sizes[static_cast<int>(info.dtype)] = info.size;
  }
  return sizes;
}();
constexpr size_t SizeOf(DType dtype) {
  return kDTypeSizes[static_cast<int>(dtype)];
}

std::span<const DType> AllDTypes();
std::string_view NameOf(DType dtype);  // "float32".
std::string NamesOf(DTypeSet set);     // "int32 or int64".
std::optional<DType> DTypeFromNumber(int64_t number);
std::optional<DType> DTypeFromName(std::string_view name);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(NameOf(dtype));
}

// Calls `visit.template operator()<T>()` with the element type of `given`.
// Only the types in `kSet` are compiled; returns false for any other.
template <DTypeSet kSet, typename Visitor>
bool VisitDType(DType given, const Visitor& visit) {
#define TFN_VISIT(dtype, number, name, dtype_class, T, ...) \
  if constexpr (IsIn(DType::dtype, kSet)) {                 \
    if (given == DType::dtype) {                            \
      visit.template operator()<T>();                       \
      return true;                                          \
    }                                                       \
  }
  TFN_ARRAY_DTYPES(TFN_VISIT)
#undef TFN_VISIT
  return false;
}
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace tfn

#endif  // CORE_TENSOR_DTYPE_H_
