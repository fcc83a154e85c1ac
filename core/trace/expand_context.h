// What OpDef::expand works with.

#ifndef CORE_TRACE_EXPAND_CONTEXT_H_
#define CORE_TRACE_EXPAND_CONTEXT_H_

#include <string_view>

#include "core/trace/value.h"

namespace tfn {

// The inputs have been checked against the op's signature, and every attribute
// has a value.
class ExpandContext {
 public:
  ExpandContext(const Node& node, ValueSpan inputs)
      : node_(node), inputs_(inputs) {}

  const OpDef& op() const { return *node_.op; }
  template <typename T>
  const T& attr(std::string_view name) const {
    return node_.attr<T>(name);
  }
  const Value& operator[](size_t i) const { return inputs_[i]; }
  ValueSpan inputs() const { return inputs_; }

 private:
  const Node& node_;
  ValueSpan inputs_;
};

// The op's outputs, or an error. An output that holds an error fails the op
// too.
class Expansion {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a rule returns any of these.
  Expansion(const Value& output);
  Expansion(Values outputs);
  Expansion(absl::StatusOr<Values> outputs);
  Expansion(absl::Status error);
  // NOLINTEND(google-explicit-constructor)

  absl::StatusOr<Values> Take() &&;

 private:
  absl::StatusOr<Values> outputs_;
};

// Registers `op` with this as its `expand`. For static initialisers only.
void RegisterExpansion(OpDef op, decltype(OpDef::expand) expand);

inline Expansion ExpandAsIdentity(const ExpandContext& c) { return c[0]; }
inline Expansion ExpandAsNothing(const ExpandContext&) { return Values(); }

}  // namespace tfn

#endif  // CORE_TRACE_EXPAND_CONTEXT_H_
