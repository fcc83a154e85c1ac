// Mutable state.

#ifndef TRACEFN_VARIABLE_H_
#define TRACEFN_VARIABLE_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>

#include "tracefn/indexed_slices.h"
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

  // As gather and gather_nd of its value.
  Tensor sparse_read(const Operand& indices) const;
  Tensor gather_nd(const Operand& indices) const;

  void assign(const Operand& value) const;
  // Python's v[indices].assign(value): v.assign({i, Slice(0, 2)}, 0).
  void assign(std::initializer_list<Index> indices, const Operand& value) const;
  void assign_add(const Operand& delta) const;
  void assign_sub(const Operand& delta) const;
  // Combine each row of `slices` with the row at its index, in turn and in
  // place. The values may be one scalar.
  void scatter_update(const IndexedSlices& slices,
                      Here here = Here::current()) const;
  void scatter_add(const IndexedSlices& slices,
                   Here here = Here::current()) const;
  void scatter_sub(const IndexedSlices& slices,
                   Here here = Here::current()) const;
  void scatter_mul(const IndexedSlices& slices,
                   Here here = Here::current()) const;
  void scatter_div(const IndexedSlices& slices,
                   Here here = Here::current()) const;
  void scatter_max(const IndexedSlices& slices,
                   Here here = Here::current()) const;
  void scatter_min(const IndexedSlices& slices,
                   Here here = Here::current()) const;
  // Likewise for the slices at the coordinates along the last axis of
  // `indices`.
  void scatter_nd_update(const Operand& indices, const Operand& updates) const;
  void scatter_nd_add(const Operand& indices, const Operand& updates) const;
  void scatter_nd_sub(const Operand& indices, const Operand& updates) const;
  void scatter_nd_max(const Operand& indices, const Operand& updates) const;
  void scatter_nd_min(const Operand& indices, const Operand& updates) const;

 private:
  friend struct internal::Bridge;
  class State;

  explicit Variable(std::shared_ptr<State> state) : state_(std::move(state)) {}

  void Update(std::string_view builder, const Operand& value) const;
  void Scatter(std::string_view builder, std::string_view how,
               const Operand& indices, const Operand& updates) const;

  std::shared_ptr<State> state_;
};

}  // namespace tracefn

#endif  // TRACEFN_VARIABLE_H_
