// One program with its inputs, and the means to write one.

#ifndef TESTS_CONFORMANCE_CASE_H_
#define TESTS_CONFORMANCE_CASE_H_

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/program/program_builder.h"

namespace tfn::conformance {

// How far a float may be from the reference's. Both bounds count the machine
// epsilon of the type that the work is done in, which is float32 for the 16-bit
// floats; those get one rounding of their own on top. NaN must meet NaN, and an
// infinity itself.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
  bool signed_zeros = true;  // Whether two zeros must agree in sign.
};

inline constexpr Tolerance kExact = {};
inline constexpr Tolerance kEitherZero = {.signed_zeros = false};
// For a sum of this many terms of at most 1, in any order.
constexpr Tolerance SumOf(int64_t terms) {
  return {4, 16 + static_cast<double>(terms), false};
}

struct Case {
  std::string name;
  Program program;
  std::vector<Tensor> inputs;
  Tolerance tolerance;
  bool fails = false;  // Whether it must fail on these inputs.
};

// What to fill an input with. Integers take any value unless this says not.
enum class Data : uint8_t {
  kPlain,      // Floats in [-1, 1].
  kWide,       // Floats from tiny to large, and integers of all lengths.
  kSpecial,    // Mostly NaN, infinities, zeros, limits and the like.
  kSprinkled,  // Plain, with a few NaN and infinities.
  kSmall,      // Whole numbers in [-3, 3], so with ties and exact sums.
  kFactors,    // 1 and -1, so that long products are exact.
  kDivisors,   // Special, but no integer is 0.
  kCounts,     // Whole numbers in [0, 70].
};

class CaseBuilder {
 public:
  // The name is the parts with spaces between them. It also seeds the data.
  template <typename... Parts>
  explicit CaseBuilder(const Parts&... parts)
      : CaseBuilder(std::vector<std::string>{absl::StrCat(parts)...}) {}
  explicit CaseBuilder(const std::vector<std::string>& parts);

  ProgramBuilder& builder() { return builder_; }
  int64_t Below(int64_t limit);  // A random number in [0, limit).

  Tensor Fill(DType dtype, DimsView shape, Data data = Data::kPlain);
  Term Input(Tensor tensor);
  Term Input(DType dtype, DimsView shape, Data data = Data::kPlain);
  Term Floats(DimsView shape) { return Input(DType::kFloat32, shape); }
  Term Int(int32_t value) { return Input(Tensor::Scalar(value)); }

  Case Finish(absl::Span<const Term> outputs, Tolerance tolerance = kExact);
  Case FinishFailing(absl::Span<const Term> outputs);

 private:
  double Uniform();  // In [-1, 1].
  double NextFloat(Data data);
  int64_t NextInteger(DType dtype, Data data);

  Case case_;
  ProgramBuilder builder_{/*fold_shape_work=*/false};
  std::mt19937_64 random_;
};

std::vector<DType> DTypesIn(DTypeSet set);
std::vector<tfn_op> PrimitivesIn(uint32_t classes);  // See sdk::OpClass.

// A family hands each of its cases to `check`.
using Check = std::function<void(const Case&)>;
using Family = void (*)(const Check& check);

void ElementwiseCases(const Check& check);
void ReductionCases(const Check& check);
void MovementCases(const Check& check);
void ContractionCases(const Check& check);
void ControlCases(const Check& check);
void FusionCases(const Check& check);
void RandomCases(const Check& check);
void BlockingCases(const Check& check);

}  // namespace tfn::conformance

#endif  // TESTS_CONFORMANCE_CASE_H_
