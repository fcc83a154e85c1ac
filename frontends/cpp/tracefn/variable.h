// Mutable state.

#ifndef TRACEFN_VARIABLE_H_
#define TRACEFN_VARIABLE_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>

#include "tracefn/tensor.h"

namespace tracefn {

struct VariableOptions {
  std::string name = "Variable";
  bool trainable = true;
  // What it may be assigned; by default, the shape of its initial value.
  std::optional<Shape> shape = none;
};

// Copies of a variable are the same variable. Reads and assignments in a traced
// function happen on every call, in program order. Thread-safe.
class Variable {
  using Here = internal::Here;

 public:
  // A function may make variables in its first trace only, and must keep them.
  explicit Variable(const Operand& initial_value, VariableOptions options = {});
  template <Number T>
  explicit Variable(T initial_value, VariableOptions options = {},
                    Here here = Here::current())
      : Variable(Operand(constant(initial_value), here), std::move(options)) {}

  uint64_t id() const;  // No other variable of the process has the same.
  const std::string& name() const;
  bool trainable() const;
  DType dtype() const;
  Shape shape() const;

  // A snapshot, which later assignments do not change.
  Tensor read(Here here = Here::current()) const;
  // NOLINTNEXTLINE(google-explicit-constructor)
  operator Tensor() const { return read(Here()); }

  void assign(const Operand& value) const;
  // Python's v[indices].assign(value): v.assign({i, Slice(0, 2)}, 0).
  void assign(std::initializer_list<Index> indices, const Operand& value) const;
  void assign_add(const Operand& delta) const;
  void assign_sub(const Operand& delta) const;
  // Replace, or add to, the slices at `indices`.
  void scatter_nd_update(const Operand& indices, const Operand& updates) const;
  void scatter_nd_add(const Operand& indices, const Operand& updates) const;

 private:
  friend struct internal::Bridge;
  class State;

  explicit Variable(std::shared_ptr<State> state) : state_(std::move(state)) {}

  void Update(std::string_view builder, const Operand& value,
              const Operand* indices = nullptr) const;

  std::shared_ptr<State> state_;
};

}  // namespace tracefn

#endif  // TRACEFN_VARIABLE_H_
