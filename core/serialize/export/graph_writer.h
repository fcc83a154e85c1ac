// Turns a function into a GraphDef message, which must be on an arena.

#ifndef CORE_SERIALIZE_EXPORT_GRAPH_WRITER_H_
#define CORE_SERIALIZE_EXPORT_GRAPH_WRITER_H_

#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/serialize/wire/graph_def.pb.h"
#include "core/trace/concrete_function.h"

namespace tfn {

// See SerializeGraphDef. `out` must be empty.
absl::Status WriteGraphDef(const ConcreteFunction& function, bool freeze,
                           absl::Span<const std::string> outputs,
                           wire::GraphDef& out);

// Makes it the first function in the library of `out`, with the devices of its
// nodes. It takes its arguments, and then its captures other than lists.
absl::Status WriteLoneFunction(const ConcreteFunction& function,
                               wire::GraphDef& out);

// What a SavedModel's objects must record about a custom gradient.
struct WrittenGradient {
  // A variable, or else the name of a tensor of the function `scope`.
  using Bound = std::variant<Tensor, std::string>;

  std::string function;
  std::string scope;
  std::vector<TensorSpec> seeds;  // The function takes these, and then `bound`.
  std::vector<Bound> bound;
  std::vector<bool> gives;  // For each seed, whether there is a result like it.
};

struct WrittenFunctions {
  std::vector<std::string> names;
  std::vector<WrittenGradient> gradients;
};

// Adds the functions of a SavedModel to the library of `out`. Each takes the
// same inputs as in WriteLoneFunction.
absl::StatusOr<WrittenFunctions> WriteFunctions(
    absl::Span<const ConcreteFunctionPtr> functions, wire::GraphDef& out);

}  // namespace tfn

#endif  // CORE_SERIALIZE_EXPORT_GRAPH_WRITER_H_
