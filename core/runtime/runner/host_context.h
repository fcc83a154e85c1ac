// What an op that runs on the host works with.

#ifndef CORE_RUNTIME_RUNNER_HOST_CONTEXT_H_
#define CORE_RUNTIME_RUNNER_HOST_CONTEXT_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/graph.h"
#include "core/runtime/executable.h"
#include "core/tensor/status.h"

namespace tfn {

// The inputs have the dtypes of the op's signature, but the shape rule has seen
// only their static shapes: the op checks what it relies on.
class HostContext {
 public:
  HostContext(const Node& node, absl::Span<const Argument> inputs,
              absl::Span<Tensor> outputs)
      : node_(node), inputs_(inputs), outputs_(outputs) {}

  const Node& node() const { return node_; }
  template <typename T>
  const T& attr(std::string_view name) const {
    return node_.attr<T>(name);
  }

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  absl::Span<const Argument> inputs() const { return inputs_; }
  // In any memory.
  const Tensor& input(int i) const { return inputs_[i].tensor(); }
  absl::StatusOr<Tensor> OnHost(int i) const { return input(i).In(nullptr); }
  absl::StatusOr<int64_t> Int(int i) const;  // Of an input with one element.

  absl::Span<Tensor> outputs() const { return outputs_; }
  // Sets the first output.
  absl::Status Output(absl::StatusOr<Tensor> tensor) const {
    TFN_ASSIGN_OR_RETURN(outputs_[0], std::move(tensor));
    return absl::OkStatus();
  }

 private:
  const Node& node_;
  absl::Span<const Argument> inputs_;
  absl::Span<Tensor> outputs_;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_HOST_CONTEXT_H_
