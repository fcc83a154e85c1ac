// Functions to and from TensorFlow's GraphDef files.

#ifndef TRACEFN_GRAPH_DEF_H_
#define TRACEFN_GRAPH_DEF_H_

#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/function.h"

namespace tracefn {

// Writes a self-contained graph with the variables frozen, as text if `path`
// ends in ".pbtxt". Outputs are called Identity, Identity_1 and so on. A
// function that calls a host function or writes a variable is refused, with
// kFailedPrecondition. After any failure, a file at `path` is as it was.
void export_graph_def(const GraphFunction& function, std::string_view path);

// Names are like "x:0", or "x" for a node's first output.
struct LoadOptions {
  // Any tensors; by default, the placeholders.
  std::optional<std::vector<std::string>> inputs = none;
  // By default, the results that no node uses.
  std::optional<std::vector<std::string>> outputs = none;
  // Changes to the limits on what a file may ask for, like {{"max_nodes",
  // 1000}}. The others are max_file_bytes, max_expanded_bytes, max_nesting and
  // max_rank.
  std::map<std::string, int64_t> limits = {};
};

// Takes a tensor for each input, and gives one for each output.
class LoadedFunction : public GraphFunction {
 public:
  template <std::convertible_to<Tensor>... Args>
  std::vector<Tensor> operator()(const Args&... inputs) const {
    return call_flat({Tensor(inputs)...});
  }

  const std::vector<std::string>& input_names() const { return inputs_; }
  const std::vector<std::string>& output_names() const { return outputs_; }

 private:
  friend LoadedFunction load_graph_def(std::string_view, const LoadOptions&);

  LoadedFunction(internal::TracePtr trace, std::vector<std::string> inputs,
                 std::vector<std::string> outputs)
      : GraphFunction(std::move(trace)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)) {}

  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
};

// Reads a binary or text GraphDef. If the outputs need what tracefn lacks, one
// kUnimplemented error lists it all.
LoadedFunction load_graph_def(std::string_view path,
                              const LoadOptions& options = {});

}  // namespace tracefn

#endif  // TRACEFN_GRAPH_DEF_H_
