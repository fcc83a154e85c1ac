#include "core/autodiff/gradient_sum.h"

#include <utility>

#include "core/ops/kit/cotangent.h"
#include "core/ops/list/list.h"

namespace tfn {
namespace {

constexpr int kBlockSize = 64;

Value WideSum(const Value& a, const Value& b) {
  if (a.is_null() || b.is_null()) return a.is_null() ? b : a;
  return Sum(Widen(a), Widen(b));
}

}  // namespace

absl::Status GradientSum::Add(const Value& part) {
  if (count_ == kBlockSize) {
    blocks_ = WideSum(blocks_, std::exchange(recent_, Value()));
    count_ = 0;
  }
  // Most sums have two parts, and round only once in any dtype.
  const bool is_pair = ++count_ == 2 && recent_.dtype() == part.dtype();
  recent_ = is_pair ? Sum(recent_, part) : WideSum(recent_, part);
  return recent_.ok() ? blocks_.status() : recent_.status();
}

Value GradientSum::Get() const { return WideSum(blocks_, recent_); }

}  // namespace tfn
