#include "core/serialize/wire/tensor_name.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/tensor/status.h"

namespace tfn {

absl::StatusOr<TensorName> TensorName::Parse(std::string_view text) {
  TensorName name{.node = text};
  name.is_control = absl::ConsumePrefix(&name.node, "^");
  const size_t first = name.node.find(':');
  if (first == std::string_view::npos) return name;
  const size_t last = name.node.rfind(':');
  if (last == first && !name.is_control && last + 1 < name.node.size() &&
      absl::ascii_isalpha(name.node[last + 1])) {
    return TensorName{.node = name.node.substr(0, first),
                      .port = name.node.substr(first + 1),
                      .is_whole_port = true};
  }
  if (name.is_control ||
      !absl::SimpleAtoi(name.node.substr(last + 1), &name.index) ||
      name.index < 0) {
    return InvalidArgument(Quoted(text), " is no name of a tensor, like `x:0`");
  }
  if (last > first) name.port = name.node.substr(first + 1, last - first - 1);
  name.node = name.node.substr(0, first);
  return name;
}

}  // namespace tfn
