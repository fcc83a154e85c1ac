// Dtypes, shapes and specs.

#ifndef TRACEFN_TYPES_H_
#define TRACEFN_TYPES_H_

#include <complex>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace tracefn {

enum class DType : uint8_t {
  kFloat32 = 1,
  kFloat64 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kBFloat16 = 14,
  kUInt16 = 17,
  kComplex128 = 18,
  kFloat16 = 19,
  kResource = 20,  // In a spec only: a variable.
  kVariant = 21,   // In a spec only: a TensorArray.
  kUInt32 = 22,
  kUInt64 = 23,
};

inline constexpr DType float16 = DType::kFloat16;
inline constexpr DType bfloat16 = DType::kBFloat16;
inline constexpr DType float32 = DType::kFloat32;
inline constexpr DType float64 = DType::kFloat64;
inline constexpr DType complex64 = DType::kComplex64;
inline constexpr DType complex128 = DType::kComplex128;
inline constexpr DType int8 = DType::kInt8;
inline constexpr DType int16 = DType::kInt16;
inline constexpr DType int32 = DType::kInt32;
inline constexpr DType int64 = DType::kInt64;
inline constexpr DType uint8 = DType::kUInt8;
inline constexpr DType uint16 = DType::kUInt16;
inline constexpr DType uint32 = DType::kUInt32;
inline constexpr DType uint64 = DType::kUInt64;
inline constexpr DType bool_ = DType::kBool;
inline constexpr DType string = DType::kString;

template <typename T>
concept Number = (std::is_integral_v<T> && sizeof(T) <= 8) ||
                 std::is_same_v<T, float> || std::is_same_v<T, double>;

template <typename T>
concept ComplexNumber = std::is_same_v<T, std::complex<float>> ||
                        std::is_same_v<T, std::complex<double>>;

// The C++ types that have a dtype. The 16-bit floats have none: cast to float.
template <typename T>
concept Element =
    Number<T> || ComplexNumber<T> || std::is_same_v<T, std::string>;

template <Element T>
inline constexpr DType dtype_of = [] {
  if (std::is_same_v<T, std::string>) return string;
  if (std::is_same_v<T, bool>) return bool_;
  if (ComplexNumber<T>) return sizeof(T) == 8 ? complex64 : complex128;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? float32 : float64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? int8 : uint8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? int16 : uint16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? int32 : uint32;
  return std::is_signed_v<T> ? int64 : uint64;
}();

// A size or rank that is not known until the function runs.
inline constexpr int64_t unknown = -1;

class Shape {
 public:
  Shape() = default;  // A scalar's.
  Shape(std::initializer_list<int64_t> sizes) : sizes_(sizes) {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  Shape(std::vector<int64_t> sizes) : sizes_(std::move(sizes)) {}
  static Shape of_unknown_rank();

  int64_t rank() const { return has_rank_ ? std::ssize(sizes_) : unknown; }
  const std::vector<int64_t>& sizes() const { return sizes_; }
  int64_t operator[](int64_t axis) const;  // From the end if it is negative.
  bool is_fully_defined() const;

  bool operator==(const Shape&) const = default;

 private:
  bool has_rank_ = true;
  std::vector<int64_t> sizes_;
};

// A set of tensors: TensorSpec({unknown, 3}, float32, "points").
struct TensorSpec {
  TensorSpec(Shape shape, DType dtype, std::string name = "")
      : shape(std::move(shape)), dtype(dtype), name(std::move(name)) {}
  // NOLINTNEXTLINE(google-explicit-constructor): a dtype allows any shape.
  TensorSpec(DType dtype) : shape(Shape::of_unknown_rank()), dtype(dtype) {}

  bool operator==(const TensorSpec&) const = default;

  Shape shape;
  DType dtype;
  std::string name;  // That of the input in an exported graph.
};

std::ostream& operator<<(std::ostream& out, DType dtype);
std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, const TensorSpec& spec);

}  // namespace tracefn

#endif  // TRACEFN_TYPES_H_
