#include "core/graph/ports.h"

#include <algorithm>

#include "core/tensor/status.h"

namespace tfn {

absl::StatusOr<std::vector<int>> PortSizes(
    absl::Span<const Port> ports, int total,
    absl::FunctionRef<std::optional<int64_t>(const Port&)> declared) {
  const auto is_list = [](const Port& port) {
    return port.mixed || !port.count.empty();
  };
  if (std::ranges::count_if(ports, is_list) < 2) return PortSizes(ports, total);
  std::vector<int> sizes;
  std::vector<Port> others;
  for (const Port& port : ports) {
    const auto size = is_list(port) ? declared(port) : std::nullopt;
    if (size && (*size < 0 || *size > total)) {
      return InvalidArgument("`", port.name, "` cannot have ", *size,
                             " tensors, since ", total, " are left");
    }
    if (!size) others.push_back(port);
    sizes.push_back(static_cast<int>(size.value_or(-1)));
    total -= static_cast<int>(size.value_or(0));
  }
  TFN_ASSIGN_OR_RETURN(const std::vector<int> rest, PortSizes(others, total));
  auto next = rest.begin();
  for (int& size : sizes) {
    if (size < 0) size = *next++;
  }
  return sizes;
}

absl::StatusOr<std::vector<int>> PortSizes(absl::Span<const Port> ports,
                                           int total, const Node& node) {
  return PortSizes(
      ports, total, [&](const Port& port) -> std::optional<int64_t> {
        const std::string_view name = port.mixed ? port.type : port.count;
        if (node.op->FindAttr(name) < 0) return std::nullopt;
        return port.mixed ? std::ssize(node.attr<std::vector<DType>>(name))
                          : node.attr<int64_t>(name);
      });
}

}  // namespace tfn
