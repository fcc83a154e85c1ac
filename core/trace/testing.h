// Helpers for tests of the core, which run on the reference kernels.

#ifndef CORE_TRACE_TESTING_H_
#define CORE_TRACE_TESTING_H_

#include <functional>
#include <string>

#include "absl/strings/str_join.h"
#include "core/tensor/elements.h"
#include "core/trace/concrete_function.h"

namespace tfn {

inline Value Floats(absl::Span<const float> elements) {
  return Tensor::Vector(elements);
}

// The elements, or the error's message.
inline std::string Text(const Value& value) {
  if (value.is_null()) return "null";
  const absl::StatusOr<Tensor> tensor = value.ToHost();
  return tensor.ok() ? FormatElements(*tensor, -1)
                     : std::string(tensor.status().message());
}

inline std::string Text(const absl::StatusOr<Values>& values) {
  if (!values.ok()) return std::string(values.status().message());
  return absl::StrJoin(*values, "; ", [](std::string* out, const Value& value) {
    *out += Text(value);
  });
}

// A function named `f`.
inline ConcreteFunction Traced(absl::Span<const TensorSpec> specs,
                               const std::function<Values(ValueSpan)>& body) {
  Trace trace("f");
  Values arguments;
  for (const TensorSpec& spec : specs)
    arguments.push_back(trace.AddArgument(spec));
  const Trace::Scope scope(&trace);
  return ConcreteFunction(trace.Finish(body(arguments)).value());
}

}  // namespace tfn

#endif  // CORE_TRACE_TESTING_H_
