#include "core/graph/op_def.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cassert>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

auto& Registry() {
  static auto* const ops = new absl::node_hash_map<std::string_view, OpDef>;
  return *ops;
}

std::vector<Port> ParsePorts(std::string_view text) {
  std::vector<Port> ports;
  ports.reserve(std::ranges::count(text, ':'));
  for (std::string_view part :
       absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const size_t colon = part.find(':');
    Port port{.name = absl::StripAsciiWhitespace(part.substr(0, colon)),
              .type = absl::StripAsciiWhitespace(part.substr(colon + 1))};
    if (const size_t star = port.type.find('*');
        star != std::string_view::npos) {
      port.mixed = star == 0;
      port.count = port.type.substr(0, star);
      port.type.remove_prefix(star + 1);
    }
    if (const std::optional<DType> dtype = DTypeFromName(port.type)) {
      port.dtype = *dtype;
      port.type = {};
    }
    ports.push_back(port);
  }
  return ports;
}

bool IsVariadic(const Port& port) { return port.mixed || !port.count.empty(); }

}  // namespace

int OpDef::FindAttr(std::string_view attr) const {
  const auto found = std::ranges::find(attrs, attr, &AttrDef::name);
  return found == attrs.end() ? -1 : static_cast<int>(found - attrs.begin());
}

const OpDef& RegisterOp(OpDef op) {
  assert(FindOp(op.name) == nullptr);
  const size_t arrow = op.signature.find("->");
  assert(arrow != std::string_view::npos);
  op.inputs = ParsePorts(op.signature.substr(0, arrow));
  op.outputs = ParsePorts(op.signature.substr(arrow + 2));
  const std::string_view name = op.name;
  return Registry().emplace(name, std::move(op)).first->second;
}

const OpDef* FindOp(std::string_view name) {
  // Each eager op comes here, nearly always with a literal, whose address is
  // cheaper than its hash.
  static constinit std::array<std::atomic<const OpDef*>, 509> recent{};
  auto& slot = recent[reinterpret_cast<uintptr_t>(name.data()) % recent.size()];
  const OpDef* const last = slot.load(std::memory_order_relaxed);
  if (last != nullptr && last->name == name) return last;
  const auto found = Registry().find(name);
  if (found == Registry().end()) return nullptr;
  slot.store(&found->second, std::memory_order_relaxed);
  return &found->second;
}

std::vector<const OpDef*> AllOps() {
  std::vector<const OpDef*> ops;
  for (const auto& [name, op] : Registry()) ops.push_back(&op);
  std::ranges::sort(ops, {}, &OpDef::name);
  return ops;
}

absl::StatusOr<std::vector<int>> PortSizes(absl::Span<const Port> ports,
                                           int total) {
  // Variadic ports of one op are all of one length.
  const int variadic =
      static_cast<int>(std::ranges::count_if(ports, IsVariadic));
  const int fixed = static_cast<int>(ports.size()) - variadic;
  const int rest = total - fixed;
  if (rest < 0 || (variadic == 0 ? rest : rest % variadic) != 0) {
    return InvalidArgument("expected ", variadic == 0 ? "" : "at least ", fixed,
                           " tensors, but got ", total);
  }
  std::vector<int> sizes;
  sizes.reserve(ports.size());
  for (const Port& port : ports) {
    sizes.push_back(IsVariadic(port) ? rest / variadic : 1);
  }
  return sizes;
}

}  // namespace tfn
