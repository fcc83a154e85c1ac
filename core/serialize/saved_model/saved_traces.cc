#include "core/serialize/saved_model/saved_traces.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "core/serialize/saved_model/nest_proto.h"
#include "core/trace/separate_trace.h"

namespace tfn {
namespace {

using enum SavedObject::Kind;
using Nest = SavedNest::Kind;

// Takes the arguments of `function` in the order `inputs`, and gives its
// results in the order `outputs`.
absl::StatusOr<ConcreteFunctionPtr> Reordered(
    std::string name, const ConcreteFunction& function,
    absl::Span<const size_t> inputs, absl::Span<const size_t> outputs) {
  SeparateTrace trace(std::move(name));
  Values arguments(inputs.size());
  for (const size_t i : inputs) {
    arguments[i] = trace->AddArgument(function.argument_specs()[i]);
  }
  TFN_ASSIGN_OR_RETURN(const Values results, function.Call(arguments));
  Values ordered;
  for (const size_t i : outputs) ordered.push_back(results[i]);
  return trace.Finish(ordered);
}

std::vector<size_t> UpTo(size_t count) {
  std::vector<size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// A dict of the specs by key, and the order of that among them.
absl::StatusOr<SavedNest> DictByKey(
    absl::Span<const std::string> keys, absl::Span<const TensorSpec> specs,
    std::string_view what, std::vector<size_t>& order,
    const std::map<std::string, SavedNest>& composites = {}) {
  std::map<std::string, size_t> places;
  size_t count = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].empty() || !places.emplace(keys[i], count).second) {
      return ValueError("each ", what, " needs a name of its own, but ", what,
                        " ", i, " has `", keys[i], "`");
    }
    count +=
        composites.contains(keys[i]) ? composites.at(keys[i]).parts.size() : 1;
  }
  if (count != specs.size()) {
    return ValueError("it has ", specs.size(), " ", what, "s, but ", count,
                      " names for them");
  }
  SavedNest dict = {Nest::kDict};
  for (const auto& [key, i] : places) {
    SavedNest& value = dict.parts.emplace_back(
        composites.contains(key)
            ? composites.at(key)
            : SavedNest{Nest::kSpec, std::ssize(order), 0, key, specs[i]});
    value.text = key;
    dict.keys.push_back(key);
    for (const size_t part : UpTo(value.Leaves().size()))
      order.push_back(i + part);
  }
  return dict;
}

}  // namespace

absl::Status Canonicalize(SavedTrace& trace) {
  std::vector<size_t> order;
  for (const SavedNest* leaf : trace.inputs.Leaves()) {
    if (leaf->kind == Nest::kSpec) order.push_back(leaf->integer);
  }
  const ConcreteFunction& function = *trace.function;
  const std::vector<size_t> plain = UpTo(function.num_arguments());
  if (order == plain) return absl::OkStatus();
  if (!std::ranges::is_permutation(order, plain)) {
    return InvalidArgument("the specs of `", function.name(),
                           "` are not those of its arguments");
  }
  TFN_ASSIGN_OR_RETURN(trace.function,
                       Reordered(function.name(), function, order,
                                 UpTo(function.num_results())));
  return absl::OkStatus();
}

absl::Status AddSignature(const NamedSignature& signature, int map,
                          ObjectGraph& graph) {
  if (signature.name.empty() || signature.name.starts_with("__saved_model_") ||
      graph.objects[map].Find(signature.name) >= 0) {
    return ValueError("its name is empty, reserved or taken");
  }
  const ConcreteFunction& function = *signature.function;
  std::vector<TensorSpec> results;
  for (const Edge output : function.graph().outputs()) {
    results.push_back(function.graph().info(output));
  }
  if (results.empty()) return ValueError("it must give at least one tensor");
  std::vector<size_t> input_order;
  std::vector<size_t> output_order;
  TFN_ASSIGN_OR_RETURN(const SavedNest inputs,
                       DictByKey(signature.inputs, function.argument_specs(),
                                 "input", input_order));
  TFN_ASSIGN_OR_RETURN(const SavedNest outputs,
                       DictByKey(signature.outputs, results, "output",
                                 output_order, signature.composites));
  TFN_ASSIGN_OR_RETURN(const ConcreteFunctionPtr wrapper,
                       Reordered("signature_wrapper_" + function.name(),
                                 function, input_order, output_order));
  graph.Add(map, signature.name,
            {.kind = kConcreteFunction,
             .traces = {static_cast<int>(graph.traces.size())},
             .keywords = inputs.keys,
             .max_positional = inputs.keys.size() == 1 ? 1 : 0});
  graph.traces.push_back({"", CallOfKeywords(inputs), outputs, wrapper});
  return absl::OkStatus();
}

}  // namespace tfn
