// What the rules of an op for gradients, tangents and batches have in common.

#ifndef CORE_OPS_KIT_RULE_CONTEXT_H_
#define CORE_OPS_KIT_RULE_CONTEXT_H_

#include <algorithm>
#include <string_view>

#include "core/trace/value.h"

namespace tfn {

// One use of an op.
class RuleContext {
 public:
  virtual const OpDef& op() const = 0;
  virtual NamedAttrs attrs() const = 0;  // As they were given.
  template <typename T>
  const T& attr(std::string_view name) const {
    return Attr(name).as<T>();
  }

  virtual ValueSpan inputs() const = 0;
  int num_inputs() const { return static_cast<int>(inputs().size()); }
  const Value& input(int i) const { return inputs()[i]; }

 protected:
  ~RuleContext() = default;

 private:
  const AttrValue& Attr(std::string_view name) const {
    const NamedAttrs given = attrs();
    const auto found = std::ranges::find(given, name, &NamedAttr::name);
    return found != given.end() ? found->value
                                : op().attrs[op().FindAttr(name)].fallback;
  }
};

}  // namespace tfn

#endif  // CORE_OPS_KIT_RULE_CONTEXT_H_
