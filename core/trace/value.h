// What ops take and give, both when they run at once and when they are traced.

#ifndef CORE_TRACE_VALUE_H_
#define CORE_TRACE_VALUE_H_

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/graph.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor.h"

namespace tfn {

// An eager tensor, a symbolic one, an error, or null.
//
// An op that is given an error gives that error, so a formula needs one check,
// at its end. An error has the dtype kInvalid and an unknown shape.
class Value {
 public:
  // Equal for copies of one value, and for no other while one of them lives.
  using Identity = std::pair<const void*, Edge>;

  Value() = default;
  // NOLINTBEGIN(google-explicit-constructor): as absl::StatusOr.
  Value(Tensor tensor) : tensor_(std::move(tensor)) {}
  Value(absl::Status error) : status_(std::move(error)) {}
  Value(absl::StatusOr<Tensor> tensor);
  // NOLINTEND(google-explicit-constructor)
  Value(GraphPtr graph, Edge edge) : graph_(std::move(graph)), edge_(edge) {}

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  bool is_null() const { return !tensor_ && graph_ == nullptr && ok(); }
  bool is_eager() const { return static_cast<bool>(tensor_); }
  bool is_symbolic() const { return graph_ != nullptr; }
  Identity identity() const {
    return {is_eager() ? tensor_.identity() : graph_.get(), edge_};
  }

  DType dtype() const {
    if (is_eager()) return tensor_.dtype();
    return is_symbolic() ? info().dtype : DType::kInvalid;
  }
  TensorSpec spec() const;
  bool is_variable() const {
    return dtype() == DType::kResource && spec().is_variable();
  }
  PartialShape shape() const;  // As in its spec.
  int64_t rank() const { return shape().rank(); }
  // Its elements, on the host, if they are known now; else null.
  Tensor static_value() const;

  const Tensor& tensor() const { return tensor_; }  // Null unless it is eager.
  // Its elements on the host. A symbolic value gives an error that says where
  // it was made.
  absl::StatusOr<Tensor> ToHost() const;

  // If it is symbolic.
  const GraphPtr& graph() const { return graph_; }
  Edge edge() const { return edge_; }
  const Node& node() const { return graph_->node(edge_.node); }
  const ValueInfo& info() const { return graph_->info(edge_); }

 private:
  Tensor tensor_;
  GraphPtr graph_;
  Edge edge_;
  absl::Status status_;
};

using Values = std::vector<Value>;
using ValueSpan = absl::Span<const Value>;

// The first error among `values`.
absl::Status StatusOf(ValueSpan values);

// Runs the op, or adds it to the current trace. Apply gives its first output,
// or null if it has none.
Value Apply(std::string_view op, ValueSpan inputs, NamedAttrs attrs = {});
Value Apply(const OpDef& op, ValueSpan inputs, NamedAttrs attrs = {});
absl::StatusOr<Values> ApplyN(std::string_view op, ValueSpan inputs,
                              NamedAttrs attrs = {});
absl::StatusOr<Values> ApplyN(const OpDef& op, ValueSpan inputs,
                              NamedAttrs attrs = {});

// `tensor` itself, or while tracing a Const node. Use it for literals: unlike a
// captured tensor, a constant can have no gradient taken for it from outside.
Value Constant(Tensor tensor);
Value Constant(DType dtype, double value);
Value IntConstant(int64_t value);  // int32 where that holds it, else int64.
Value IntsConstant(DimsView values);

}  // namespace tfn

#endif  // CORE_TRACE_VALUE_H_
