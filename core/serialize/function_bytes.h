// One function as bytes, apart from what it captures, so that another process
// can bind it to variables of its own.

#ifndef CORE_SERIALIZE_FUNCTION_BYTES_H_
#define CORE_SERIALIZE_FUNCTION_BYTES_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/trace/concrete_function.h"

namespace tfn {

// A GraphDef without nodes, whose library starts with the function. It holds
// the devices of the nodes, and the lists that the function captures, but no
// other capture. A host callback is a FAILED_PRECONDITION.
absl::StatusOr<std::string> SerializeFunction(
    const ConcreteFunctionPtr& function);

struct NamedSpec {
  std::string name;
  TensorSpec spec;
};

// `captures` take the places of the original's, other than lists. A node whose
// device this process lacks runs on the caller's.
absl::StatusOr<ConcreteFunctionPtr> ParseFunction(
    std::string_view bytes, std::string name,
    absl::Span<const NamedSpec> arguments, ValueSpan captures);

}  // namespace tfn

#endif  // CORE_SERIALIZE_FUNCTION_BYTES_H_
