#include "core/serialize/wire/attr_proto.h"

#include <algorithm>
#include <cassert>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

// Calls `visit(port, the dtypes at it)`.
template <typename Visitor>
absl::Status ForEachPort(absl::Span<const Port> ports,
                         absl::Span<const DType> dtypes, Visitor visit) {
  TFN_ASSIGN_OR_RETURN(const std::vector<int> sizes,
                       PortSizes(ports, static_cast<int>(dtypes.size())));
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
  return dtypes.empty() || type.type() == EncodeDType(dtypes[0]);
}

}  // namespace

std::string Quoted(std::string_view name) {
  return absl::StrCat("`", absl::CHexEscape(name), "`");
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
    case AttrKind::kInts:
      return proto.mutable_list()->mutable_i()->Add(value.as<Dims>().begin(),
                                                    value.as<Dims>().end());
    default:
      assert(value.kind() == AttrKind::kTensor);
      return EncodeTensor(value.as<Tensor>(), *proto.mutable_tensor());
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
    default: {
      assert(kind == AttrKind::kInts);
      // Early versions of TensorFlow wrote an empty list as no value at all.
      const auto& numbers = proto.list().i();
      if (numbers.empty() &&
          proto.ByteSizeLong() > (proto.has_list() ? 2 : 0)) {
        return InvalidArgument("expected a list of integers");
      }
      return Dims(numbers.begin(), numbers.end());
    }
  }
}

absl::Status SetPortAttrs(absl::Span<const Port> ports,
                          absl::Span<const DType> dtypes, AttrEntries& attrs) {
  return ForEachPort(
      ports, dtypes, [&](const Port& port, absl::Span<const DType> here) {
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
      ports, dtypes, [&](const Port& port, absl::Span<const DType> here) {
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
