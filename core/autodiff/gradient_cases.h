// What the tables of ops whose gradients are checked have in common.

#ifndef CORE_AUTODIFF_GRADIENT_CASES_H_
#define CORE_AUTODIFF_GRADIENT_CASES_H_

#include <string>
#include <string_view>
#include <vector>

#include "core/autodiff/gradient_check.h"
#include "core/ops/array/array.h"
#include "core/ops/math/math.h"

namespace tfn::gradient_cases {

using X = ValueSpan;
using Cases = std::vector<GradientCase>;
inline constexpr DType kReal = DType::kFloat64;

inline Value Ints(DimsView shape, absl::Span<const int32_t> elements) {
  return Constant(Tensor::Of(shape, elements));
}
inline Value Nth(const absl::StatusOr<Values>& values, int i) {
  return values.ok() ? (*values)[i] : values.status();
}
inline Value Build(std::string_view builder,
                   std::vector<BuilderArg> arguments) {
  return FindBuilder(builder)->Call(absl::MakeSpan(arguments));
}
// A number that is not known while tracing.
inline Value Late(const Value& x, int number) {
  return Cast(StopGradient(ReduceSum(x)) * 0, DType::kInt32) + number;
}

inline GradientCase Op(std::string_view op, std::vector<Dims> shapes,
                       double low = -2, double high = 2,
                       std::vector<NamedAttr> attrs = {}) {
  return {std::string(op), std::move(shapes),
          [=](X x) { return Apply(op, x, attrs); }, low, high};
}

// At namespace scope, makes a file's cases part of the test.
struct Table {
  explicit Table(void (*add)(Cases&)) { All().push_back(add); }
  static std::vector<void (*)(Cases&)>& All() {
    static auto* const all = new std::vector<void (*)(Cases&)>;
    return *all;
  }
};

}  // namespace tfn::gradient_cases

#endif  // CORE_AUTODIFF_GRADIENT_CASES_H_
