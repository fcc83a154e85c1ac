// What graph_writer.cc and writer_gradient.cc share.

#ifndef CORE_SERIALIZE_EXPORT_WRITER_H_
#define CORE_SERIALIZE_EXPORT_WRITER_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "core/serialize/export/function_names.h"
#include "core/serialize/export/graph_writer.h"
#include "core/serialize/wire/message.h"
#include "core/serialize/wire/node_writer.h"

namespace tfn {

// See graph_writer.h. A listing is a GraphDef that is not frozen.
enum class Form : uint8_t { kFrozen, kListing, kLoneFunction, kSavedModel };

class Writer {
 public:
  Writer(Form form, wire::GraphDef& out)
      : form_(form), freeze_(form == Form::kFrozen), out_(out) {
    out_.mutable_versions()->set_producer(kGraphVersion);
  }

  absl::Status WriteMain(const ConcreteFunction& function,
                         absl::Span<const std::string> outputs);
  absl::StatusOr<std::string> WriteEntryPoint(const ConcreteFunction& function);

  std::vector<WrittenGradient> TakeGradients() { return std::move(gradients_); }

 private:
  // For each input of a graph, the variable that is always passed for it, or
  // null. Only the custom gradients of a SavedModel use this. It may be empty.
  using Variables = std::vector<Tensor>;

  // For each node, whether the outputs or the writes need it. `drops_seeds`
  // leaves out the writes to integer variables, unless something else needs
  // one of those: a dropout layer advances its seed even when it is off.
  static std::vector<bool> LiveNodes(const Graph& graph,
                                     bool drops_seeds = false);

  // The state of writing one graph as a list of nodes.
  struct Body {
    const Graph& graph;
    NodeList& nodes;
    const bool is_function;
    const bool frozen;
    std::vector<std::string> names;
    const std::vector<bool> live = LiveNodes(graph);
    // Each node with an effect waits for the one before it.
    std::string last_effect;
    absl::flat_hash_map<Edge, Tensor> variables;

    std::string Mention(Edge edge) const;
    // For a graph that takes the last inputs of `node` as its last `count`.
    Variables VariablesFor(const Graph& nested, const Node& node,
                           size_t count) const;
  };

  struct Written {
    std::string name;
    bool is_stateful = false;
  };

  // A graph that is written in the place of one node, which is its last.
  struct Wrapper {
    GraphPtr graph;
    std::vector<NamedAttr> function_attrs;  // The call has them too.
    std::vector<NamedAttr> node_attrs;
  };

  static const CustomRule* RuleOf(const Node& node);  // Null if it has none.
  static std::vector<std::string> ArgumentNames(size_t count);
  TensorSpec SpecInFile(const TensorSpec& spec) const;
  absl::Status WriteNode(const Node& node, Body& body, NamedAttrs more = {});
  absl::Status WriteWrapped(const Node& node, Wrapper wrapper, Body& body);
  absl::Status WriteWithRule(const Node& node, Body& body);
  absl::Status WriteNodes(Body& body);
  absl::StatusOr<Written> WriteFunction(const Graph& graph,
                                        const Variables& variables);
  // Of the `captures`, which are the graph's last inputs, the lists are made
  // inside the function.
  absl::StatusOr<Written> WriteNewFunction(const Graph& graph,
                                           const Variables& variables,
                                           ValueSpan captures = {});

  const Form form_;
  const bool freeze_;
  wire::GraphDef& out_;
  FunctionNames names_{static_cast<uint32_t>(form_)};
  // By graph, and by the identities of its variables.
  absl::flat_hash_map<std::pair<const Graph*, std::vector<const void*>>,
                      Written>
      functions_;
  absl::node_hash_map<const Graph*, Wrapper> wrappers_;
  std::vector<WrittenGradient> gradients_;
  int gradient_order_ = 0;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_EXPORT_WRITER_H_
