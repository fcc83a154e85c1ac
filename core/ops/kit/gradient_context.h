// What an op's gradient works with. Gradients are written in ops, so they run
// at once or are traced, and have gradients of their own.

#ifndef CORE_OPS_KIT_GRADIENT_CONTEXT_H_
#define CORE_OPS_KIT_GRADIENT_CONTEXT_H_

#include "absl/functional/function_ref.h"
#include "core/ops/kit/rule_context.h"

namespace tfn {

// A loop saves, for each iteration, the inputs and outputs that a gradient
// uses. So a gradient asks for InputShape, not for the Shape of an input.
class GradientContext : public RuleContext {
 public:
  virtual ValueSpan outputs() const = 0;
  int num_outputs() const { return static_cast<int>(outputs().size()); }
  const Value& output(int i = 0) const { return outputs()[i]; }
  // The int32 shape of a differentiable input, or its length if it is a list.
  virtual Value InputShape(int i) = 0;

  // The gradient of an output; zeros if none has reached it.
  virtual Value grad(int i = 0) = 0;
  virtual bool has_grad(int i) const = 0;

  // Whether the gradient of an input is wanted. The next three do nothing if
  // not.
  virtual bool needs(int i) const = 0;
  // Adds to the gradient of an input.
  virtual void Add(int i, absl::FunctionRef<Value()> part) = 0;
  // Likewise, for an input that was broadcast to the shape of `part`.
  void AddBroadcast(int i, absl::FunctionRef<Value()> part);
  // Changes the gradient that an input has so far, which starts as zeros. For
  // an op that reads little of a large input, this is in place, and keeps a
  // loop's gradient linear in its iterations.
  virtual void Update(int i, absl::FunctionRef<Value(const Value&)> update) = 0;

  virtual void Fail(absl::Status error) = 0;

 protected:
  ~GradientContext() = default;
};

// For an op whose results do not vary smoothly with its inputs: none flows
// back.
inline void NoGradient(GradientContext&) {}
// For an op that passes its first input on.
void PassGradient(GradientContext& c);

}  // namespace tfn

#endif  // CORE_OPS_KIT_GRADIENT_CONTEXT_H_
