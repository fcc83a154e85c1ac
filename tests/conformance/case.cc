#include "tests/conformance/case.h"

#include <array>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "absl/strings/str_join.h"

namespace tfn::conformance {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// The first three are not finite.
constexpr auto kSpecialFloats = std::to_array<double>(
    {kNaN,  kInfinity, -kInfinity, 0.0,  -0.0,  1,     -1,    0.5,
     -0.5,  1.5,       2,          -2,   2.5,   -2.5,  3,     -3,
     100,   -100,      255,        256,  -129,  3e4,   1e-6,  1e10,
     -1e10, 0x1p31,    0x1p63,     1e30, -1e30, 1e-30, -1e-30});

}  // namespace

CaseBuilder::CaseBuilder(const std::vector<std::string>& parts)
    : case_{.name = absl::StrJoin(parts, " ")} {
  uint64_t seed = 0;
  for (char letter : case_.name) seed = seed * 131 + letter;
  random_.seed(seed);
}

int64_t CaseBuilder::Below(int64_t limit) {
  return static_cast<int64_t>(random_() % limit);
}

double CaseBuilder::Uniform() {
  return static_cast<double>(random_() >> 11) * 0x1p-52 - 1;
}

double CaseBuilder::NextFloat(Data data) {
  switch (data) {
    case Data::kPlain:
      return Uniform();
    case Data::kSprinkled:
      return Below(40) == 0 ? kSpecialFloats[Below(3)] : Uniform();
    case Data::kWide: {
      const auto exponent = static_cast<int>(Below(20)) - 12;
      return std::ldexp(Uniform(), exponent);
    }
    case Data::kSpecial:
    case Data::kDivisors:
      return Below(4) == 0 ? 4 * Uniform()
                           : kSpecialFloats[Below(kSpecialFloats.size())];
    default:
      return static_cast<double>(NextInteger(DType::kInt64, data));
  }
}

int64_t CaseBuilder::NextInteger(DType dtype, Data data) {
  const int bits = 8 * static_cast<int>(SizeOf(dtype));
  const auto any = static_cast<int64_t>(random_()) >> (64 - bits);
  switch (data) {
    case Data::kSmall:
      return Below(7) - 3;
    case Data::kCounts:
      return Below(71);
    case Data::kFactors:
      return Below(4) == 0 ? -1 : 1;
    case Data::kWide:
      return any >> Below(bits);
    case Data::kSpecial:
    case Data::kDivisors: {
      const int64_t least = std::numeric_limits<int64_t>::min() >> (64 - bits);
      const std::array<int64_t, 10> choices = {
          0, 1, -1, 2, -7, least, ~least, bits, any, any >> Below(bits)};
      const int64_t choice = choices[Below(choices.size())];
      return choice == 0 && data == Data::kDivisors ? 3 : choice;
    }
    default:
      return any;
  }
}

Tensor CaseBuilder::Fill(DType dtype, DimsView shape, Data data) {
  Tensor tensor = Tensor::Allocate(dtype, shape).value();
  VisitDType<kReals>(dtype, [&]<typename T>() {
    for (T& each : tensor.mutable_elements<T>()) {
      if constexpr (std::is_same_v<T, bool>) {
        each = Below(2) == 0;
      } else if constexpr (std::is_integral_v<T>) {
        each = static_cast<T>(NextInteger(dtype, data));
      } else if constexpr (std::is_same_v<T, double>) {
        each = NextFloat(data);
      } else {
        each = T(static_cast<float>(NextFloat(data)));
      }
    }
  });
  return tensor;
}

Term CaseBuilder::Input(Tensor tensor) {
  case_.inputs.push_back(std::move(tensor));
  return builder_.Input(TypeOf(case_.inputs.back()));
}

Term CaseBuilder::Input(DType dtype, DimsView shape, Data data) {
  return Input(Fill(dtype, shape, data));
}

Case CaseBuilder::Finish(absl::Span<const Term> outputs, Tolerance tolerance) {
  case_.program = builder_.Finish(outputs);
  case_.tolerance = tolerance;
  return std::move(case_);
}

Case CaseBuilder::FinishFailing(absl::Span<const Term> outputs) {
  case_.fails = true;
  return Finish(outputs);
}

std::vector<tfn_op> PrimitivesIn(uint32_t classes) {
  std::vector<tfn_op> ops;
  for (tfn_op op = 0; op < sdk::kPrimitiveLimit; ++op) {
    if (sdk::Is(op, classes)) ops.push_back(op);
  }
  return ops;
}

std::vector<DType> DTypesIn(DTypeSet set) {
  std::vector<DType> dtypes;
  for (DType dtype : AllDTypes()) {
    if (IsIn(dtype, set)) dtypes.push_back(dtype);
  }
  return dtypes;
}

}  // namespace tfn::conformance
