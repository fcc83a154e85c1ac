// The graphs that datasets apply to their elements.

#ifndef CORE_DATA_FUNCTION_H_
#define CORE_DATA_FUNCTION_H_

#include <memory>
#include <vector>

#include "core/data/dataset.h"
#include "core/graph/graph.h"

namespace tfn::data {

// A graph with its captures. Thread-safe.
class ElementFunction {
 public:
  // The node's graph `f`, which captures the inputs from `first_capture` on.
  static absl::StatusOr<std::shared_ptr<const ElementFunction>> Of(
      const HostContext& c, int first_capture);

  ElementFunction(GraphPtr graph, std::vector<Tensor> captures);

  // Its random numbers follow from `roots` and the element's `index`. `results`
  // are on the host, and must not be the `arguments`.
  absl::Status Call(const Element& arguments, const DrawRoots& roots,
                    int64_t index, Element& results) const;

  const Graph& graph() const { return *graph_; }
  // Whether it prints or changes a variable or another object, so that calls
  // must keep their order.
  bool must_keep_order() const;

 private:
  absl::Status Check(const Element& arguments) const;

  const GraphPtr graph_;
  const std::vector<Tensor> captures_;
  const bool may_draw_;
};
using ElementFunctionPtr = std::shared_ptr<const ElementFunction>;

// See Recipe::calls_host: whether the node's inputs or graphs do.
bool CallsHost(const HostContext& c);

// Fails unless `element` fits `specs`. `what` is for the message.
absl::Status CheckElement(const Element& element,
                          absl::Span<const TensorSpec> specs,
                          std::string_view what);

}  // namespace tfn::data

#endif  // CORE_DATA_FUNCTION_H_
