// A node's attributes to and from their messages.

#ifndef CORE_SERIALIZE_WIRE_ATTR_PROTO_H_
#define CORE_SERIALIZE_WIRE_ATTR_PROTO_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/op_def.h"
#include "core/serialize/wire/graph_def.pb.h"

namespace tfn {

using AttrEntries = google::protobuf::RepeatedPtrField<wire::AttrEntry>;

// A name from a file, in backticks, with any odd bytes escaped.
std::string Quoted(std::string_view name);

// kPlain if its op is not registered.
OpKind KindOf(const wire::NodeDef& node);

// Null if there is none. As in any map, the last entry with the key counts.
template <typename Entries>
auto FindEntry(const Entries& map, std::string_view key)
    -> decltype(&map[0].value()) {
  for (int i = map.size(); i-- > 0;) {
    if (map[i].key() == key) return &map[i].value();
  }
  return nullptr;
}
const wire::AttrValue* FindAttr(const AttrEntries& attrs, std::string_view key);
// The attribute, emptied if it was there. Keeps the entries in order of key.
wire::AttrValue& SetAttr(AttrEntries& attrs, std::string_view key);

// For the kinds up to kTensor. See DecodeTensor on `allowance`.
void EncodeAttr(const AttrValue& value, wire::AttrValue& proto);
absl::StatusOr<AttrValue> DecodeAttr(const wire::AttrValue& proto,
                                     AttrKind kind, int64_t& allowance);

// Sets the attributes, such as T and N, that follow from tensors of these
// dtypes being at these ports.
absl::Status SetPortAttrs(absl::Span<const Port> ports,
                          absl::Span<const DType> dtypes, AttrEntries& attrs);
// Checks those that are there.
absl::Status CheckPortAttrs(absl::Span<const Port> ports,
                            absl::Span<const DType> dtypes,
                            const AttrEntries& attrs);
// How many tensors the attributes put at a port; nullopt if they do not say.
std::optional<int64_t> DeclaredSize(const Port& port, const AttrEntries& attrs);
// As in core/graph/ports.h, by those.
absl::StatusOr<std::vector<int>> PortSizes(absl::Span<const Port> ports,
                                           int total, const AttrEntries& attrs);
// What the attributes say of tensor `index` at these ports: nullopt if there is
// no such tensor, or DT_INVALID if they leave it open.
std::optional<int> DeclaredDType(absl::Span<const Port> ports,
                                 const AttrEntries& attrs, int64_t index);

}  // namespace tfn

#endif  // CORE_SERIALIZE_WIRE_ATTR_PROTO_H_
