// How a node of a file names its inputs.

#ifndef CORE_SERIALIZE_WIRE_TENSOR_NAME_H_
#define CORE_SERIALIZE_WIRE_TENSOR_NAME_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace tfn {

// "node", "node:index", "node:port", "node:port:index" or "^node", taken apart.
// It refers to the text, which must outlive it.
struct TensorName {
  static absl::StatusOr<TensorName> Parse(std::string_view text);

  std::string_view node;
  std::string_view port;  // If it is empty, `index` counts all the outputs.
  int32_t index = 0;
  bool is_control = false;
  bool is_whole_port = false;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_WIRE_TENSOR_NAME_H_
