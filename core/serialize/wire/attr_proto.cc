#include "core/serialize/wire/attr_proto.h"

#include <algorithm>
#include <cassert>
#include <functional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "core/graph/ports.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

// Calls `visit(port, the dtypes at it)`.
template <typename Visitor>
absl::Status ForEachPort(absl::Span<const Port> ports,
                         absl::Span<const DType> dtypes,
                         const AttrEntries& attrs, Visitor visit) {
  TFN_ASSIGN_OR_RETURN(
      const std::vector<int> sizes,
      PortSizes(ports, static_cast<int>(dtypes.size()), attrs));
  for (size_t i = 0; i < ports.size(); ++i) {
    TFN_RETURN_IF_ERROR(visit(ports[i], dtypes.first(sizes[i])));
    dtypes.remove_prefix(sizes[i]);
  }
  return absl::OkStatus();
}

bool Agrees(const Port& port, absl::Span<const DType> dtypes,
            const wire::AttrValue& type) {
  if (port.mixed) {
    return std::ranges::equal(dtypes, type.list().type(), {}, EncodeDType);
  }
  // A variant that holds a ragged tensor is a string here.
  return dtypes.empty() || type.type() == EncodeDType(dtypes[0]) ||
         (type.type() == wire::DT_VARIANT && dtypes[0] == DType::kString);
}

void EncodeList(const AttrValue& value, wire::AttrValue::ListValue& list) {
  for (const AttrValue& item : value.items()) {
    switch (item.kind()) {
      case AttrKind::kInt:
        list.add_i(item.as<int64_t>());
        break;
      case AttrKind::kFloat:
        list.add_f(static_cast<float>(item.as<double>()));
        break;
      case AttrKind::kString:
        list.add_s(item.as<std::string>());
        break;
      case AttrKind::kDType:
        list.add_type(EncodeDType(item.as<DType>()));
        break;
      default:
        EncodeShape(item.as<PartialShape>(), *list.add_shape());
    }
  }
}

// `stored` is the field of `proto` that holds a list of `what`.
template <typename List, typename Field, typename Decode = std::identity>
absl::StatusOr<AttrValue> DecodeList(const wire::AttrValue& proto,
                                     const Field& stored, std::string_view what,
                                     Decode decode = {}) {
  // Early versions of TensorFlow wrote an empty list as no value at all.
  if (stored.empty() && proto.ByteSizeLong() > (proto.has_list() ? 2 : 0)) {
    return InvalidArgument("expected a list of ", what);
  }
  List list;
  for (const auto& each : stored) {
    using Item = absl::StatusOr<typename List::value_type>;
    TFN_ASSIGN_OR_RETURN(list.emplace_back(), Item(decode(each)));
  }
  return list;
}

}  // namespace

std::string Quoted(std::string_view name) {
  return absl::StrCat("`", absl::CHexEscape(name), "`");
}

OpKind KindOf(const wire::NodeDef& node) {
  const OpDef* const op = FindOp(node.op());
  return op != nullptr ? op->kind : OpKind::kPlain;
}

const wire::AttrValue* FindAttr(const AttrEntries& attrs,
                                std::string_view key) {
  return FindEntry(attrs, key);
}

wire::AttrValue& SetAttr(AttrEntries& attrs, std::string_view key) {
  int place = 0;
  while (place < attrs.size() && attrs[place].key() < key) ++place;
  if (place == attrs.size() || attrs[place].key() != key) {
    attrs.Add()->set_key(key);
    for (int i = attrs.size() - 1; i > place; --i) attrs.SwapElements(i, i - 1);
  }
  attrs[place].clear_value();
  return *attrs[place].mutable_value();
}

void EncodeAttr(const AttrValue& value, wire::AttrValue& proto) {
  switch (value.kind()) {
    case AttrKind::kBool:
      return proto.set_b(value.as<bool>());
    case AttrKind::kInt:
      return proto.set_i(value.as<int64_t>());
    case AttrKind::kFloat:
      return proto.set_f(static_cast<float>(value.as<double>()));
    case AttrKind::kString:
      return proto.set_s(value.as<std::string>());
    case AttrKind::kDType:
      return proto.set_type(EncodeDType(value.as<DType>()));
    case AttrKind::kShape:
      return EncodeShape(value.as<PartialShape>(), *proto.mutable_shape());
    case AttrKind::kTensor:
      return EncodeTensor(value.as<Tensor>(), *proto.mutable_tensor());
    default:
      assert(value.is_list());
      return EncodeList(value, *proto.mutable_list());
  }
}

absl::StatusOr<AttrValue> DecodeAttr(const wire::AttrValue& proto,
                                     AttrKind kind, int64_t& allowance) {
  switch (kind) {
    case AttrKind::kBool:
      if (proto.has_b()) return proto.b();
      return InvalidArgument("expected a bool");
    case AttrKind::kInt:
      if (proto.has_i()) return proto.i();
      return InvalidArgument("expected an integer");
    case AttrKind::kFloat:
      if (proto.has_f()) return double{proto.f()};
      return InvalidArgument("expected a float");
    case AttrKind::kString:
      if (proto.has_s()) return proto.s();
      return InvalidArgument("expected a string");
    case AttrKind::kDType:
      if (proto.has_type()) return DecodeDType(proto.type());
      return InvalidArgument("expected a dtype");
    case AttrKind::kShape:
      if (proto.has_shape()) return DecodeShape(proto.shape());
      return InvalidArgument("expected a shape");
    case AttrKind::kTensor:
      if (proto.has_tensor()) return DecodeTensor(proto.tensor(), allowance);
      return InvalidArgument("expected a tensor");
    case AttrKind::kInts:
      return DecodeList<Dims>(proto, proto.list().i(), "integers");
    case AttrKind::kFloats:
      return DecodeList<std::vector<double>>(proto, proto.list().f(), "floats");
    case AttrKind::kStrings:
      return DecodeList<std::vector<std::string>>(proto, proto.list().s(),
                                                  "strings");
    case AttrKind::kDTypes:
      return DecodeList<std::vector<DType>>(proto, proto.list().type(),
                                            "dtypes", DecodeDType);
    default:
      assert(kind == AttrKind::kShapes);
      return DecodeList<std::vector<PartialShape>>(proto, proto.list().shape(),
                                                   "shapes", DecodeShape);
  }
}

absl::Status SetPortAttrs(absl::Span<const Port> ports,
                          absl::Span<const DType> dtypes, AttrEntries& attrs) {
  return ForEachPort(
      ports, dtypes, attrs,
      [&](const Port& port, absl::Span<const DType> here) {
        if (!port.count.empty()) {
          SetAttr(attrs, port.count).set_i(std::ssize(here));
        }
        if (port.mixed) {
          auto& list = *SetAttr(attrs, port.type).mutable_list();
          for (DType dtype : here) list.add_type(EncodeDType(dtype));
        } else if (!port.type.empty() && !here.empty()) {
          SetAttr(attrs, port.type).set_type(EncodeDType(here[0]));
        }
        return absl::OkStatus();
      });
}

absl::Status CheckPortAttrs(absl::Span<const Port> ports,
                            absl::Span<const DType> dtypes,
                            const AttrEntries& attrs) {
  return ForEachPort(
      ports, dtypes, attrs,
      [&](const Port& port, absl::Span<const DType> here) {
        const wire::AttrValue* const count = FindAttr(attrs, port.count);
        if (count != nullptr && count->i() != std::ssize(here)) {
          return InvalidArgument("attribute ", port.count, " is ", count->i(),
                                 ", but `", port.name, "` has ", here.size(),
                                 " tensors");
        }
        const wire::AttrValue* const type = FindAttr(attrs, port.type);
        if (type != nullptr && !Agrees(port, here, *type)) {
          return InvalidArgument("attribute ", port.type, " does not fit `",
                                 port.name, "`, which is ",
                                 absl::StrJoin(here, ", "));
        }
        return absl::OkStatus();
      });
}

std::optional<int64_t> DeclaredSize(const Port& port,
                                    const AttrEntries& attrs) {
  if (!port.mixed && port.count.empty()) return 1;
  const wire::AttrValue* const attr =
      FindAttr(attrs, port.mixed ? port.type : port.count);
  if (attr == nullptr) return std::nullopt;
  return port.mixed ? attr->list().type_size()
                    : std::max<int64_t>(attr->i(), 0);
}

absl::StatusOr<std::vector<int>> PortSizes(absl::Span<const Port> ports,
                                           int total,
                                           const AttrEntries& attrs) {
  return PortSizes(ports, total,
                   [&](const Port& port) { return DeclaredSize(port, attrs); });
}

std::optional<int> DeclaredDType(absl::Span<const Port> ports,
                                 const AttrEntries& attrs, int64_t index) {
  for (const Port& port : ports) {
    const std::optional<int64_t> size = DeclaredSize(port, attrs);
    if (!size) return wire::DT_INVALID;
    if (index < *size) {
      const wire::AttrValue* const type = FindAttr(attrs, port.type);
      if (type == nullptr) return EncodeDType(port.dtype);
      return port.mixed ? type->list().type(static_cast<int>(index))
                        : type->type();
    }
    index -= *size;
  }
  return std::nullopt;
}

}  // namespace tfn
