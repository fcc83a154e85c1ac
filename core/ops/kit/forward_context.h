// What an op's rule for forward-mode differentiation works with.

#ifndef CORE_OPS_KIT_FORWARD_CONTEXT_H_
#define CORE_OPS_KIT_FORWARD_CONTEXT_H_

#include "core/ops/kit/rule_context.h"

namespace tfn {

// A tangent is the derivative of a value along one direction, and has its dtype
// and shape. The rule runs after the op, if any input has a tangent.
class ForwardContext : public RuleContext {
 public:
  virtual ValueSpan outputs() const = 0;
  const Value& output(int i = 0) const { return outputs()[i]; }

  virtual bool has_tangent(int input) const = 0;
  virtual Value tangent(int input) = 0;  // Zeros if it has none.
  // An output has none unless it is given one. An error fails the op.
  virtual void SetTangent(int output, Value tangent) = 0;

 protected:
  ~ForwardContext() = default;
};

}  // namespace tfn

#endif  // CORE_OPS_KIT_FORWARD_CONTEXT_H_
