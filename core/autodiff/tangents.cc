#include "core/autodiff/tangents.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/autodiff/backprop.h"
#include "core/autodiff/recorder_stack.h"
#include "core/ops/array/array.h"

namespace tfn {
namespace {

constexpr size_t kBytesOfAnEntry = 256;
constexpr size_t kBytesWorthDropping = size_t{1} << 18;

size_t BytesOf(const Value& primal) {
  const bool has_data = primal.is_eager() && IsPlain(primal.dtype());
  return kBytesOfAnEntry + (has_data ? primal.tensor().bytes() : 0);
}

}  // namespace

Value ZeroTangent(const Value& primal) {
  return primal.dtype() == DType::kVariant
             ? ZerosLike(primal)
             : Zeros(ShapeOf(primal), GradientSpec(primal.spec()).dtype);
}

void Tangents::Start() {
  if (stack_ == nullptr) stack_ = RecorderStack::Join(this);
}

void Tangents::Stop() {
  if (const std::shared_ptr<RecorderStack> stack = std::move(stack_))
    stack->Leave(this);
}

void Tangents::Add(ValueSpan primals, ValueSpan tangents) {
  for (size_t i = 0; i < primals.size(); ++i) {
    const Value& primal = primals[i];
    if (tangents[i].is_null() || !IsDifferentiable(primal.spec()) ||
        duals_.contains(primal.identity())) {
      continue;
    }
    if (tangents[i].is_symbolic()) Refine(tangents[i], primal.spec());
    Dual dual = {Hold(primal), tangents[i], added_++};
    duals_.emplace(primal.identity(), std::move(dual));
    bytes_ += BytesOf(primal);
  }
  if (bytes_ > 2 * bytes_after_drop_ + kBytesWorthDropping) DropUnreachable();
}

std::shared_ptr<const Value> Tangents::Hold(const Value& primal) const {
  if (stack_ != nullptr && primal.is_eager()) {
    for (const Tangents* other : stack_->accumulators()) {
      const auto found = other->duals_.find(primal.identity());
      if (found != other->duals_.end()) return found->second.primal;
    }
  }
  return std::make_shared<const Value>(primal);
}

// So an eager loop runs in constant memory.
void Tangents::DropUnreachable() {
  absl::erase_if(duals_, [&](const auto& entry) {
    const Value& primal = *entry.second.primal;
    if (!primal.is_eager() || primal.tensor().has_copies()) return false;
    bytes_ -= BytesOf(primal);
    return true;
  });
  bytes_after_drop_ = bytes_;
}

Value Tangents::Find(const Value& primal) const {
  const auto found = duals_.find(primal.identity());
  return found == duals_.end() ? Value() : found->second.tangent;
}

Values Tangents::FindAll(ValueSpan primals) const {
  Values tangents;
  tangents.reserve(primals.size());
  for (const Value& primal : primals) tangents.push_back(Find(primal));
  return tangents;
}

bool Tangents::HasAny(ValueSpan primals) const {
  return std::ranges::any_of(primals, [&](const Value& primal) {
    return duals_.contains(primal.identity());
  });
}

Duals Tangents::InReachOfHost() const {
  std::vector<const Dual*> found;
  for (const auto& [identity, dual] : duals_) {
    const Value& primal = *dual.primal;
    if (primal.dtype() == DType::kResource ||
        (primal.is_eager() && IsInexact(primal.dtype()))) {
      found.push_back(&dual);
    }
  }
  std::ranges::sort(found, {}, &Dual::order);
  Duals reachable;
  for (const Dual* dual : found) {
    reachable.primals.push_back(*dual->primal);
    reachable.tangents.push_back(dual->tangent);
  }
  return reachable;
}

}  // namespace tfn
