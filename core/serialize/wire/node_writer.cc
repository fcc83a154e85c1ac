#include "core/serialize/wire/node_writer.h"

#include "core/ops/lookup/table.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"
#include "core/tensor/variable.h"

namespace tfn {

wire::NodeDef& AddNode(NodeList& nodes, std::string_view name,
                       std::string_view op,
                       absl::Span<const std::string> inputs, NamedAttrs attrs) {
  wire::NodeDef& def = *nodes.Add();
  def.set_name(name);
  def.set_op(op);
  for (const std::string& input : inputs) def.add_input(input);
  for (const NamedAttr& attr : attrs) {
    EncodeAttr(attr.value, SetAttr(*def.mutable_attr(), attr.name));
  }
  return def;
}

namespace {

// A static table that is filled on the way to each use, so that the graph needs
// no init op. To fill it again changes nothing.
absl::StatusOr<std::string> AddTable(NodeList& nodes, const std::string& name,
                                     const Table& table) {
  const Table::Type& type = table.type();
  if (type.kind == Table::Kind::kDense || !type.value_shape.empty()) {
    return FailedPrecondition(
        "it uses a dense table or a table of vectors, which cannot be frozen. "
        "Save it as a SavedModel.");
  }
  TFN_ASSIGN_OR_RETURN(const Table::Entries entries, table.List());
  const std::string handle = name + ">table";
  // TensorFlow cannot fill a static table with nothing.
  AddNode(
      nodes, handle,
      entries.keys.num_elements() > 0 ? "HashTableV2" : "MutableHashTableV2",
      {}, {{"key_dtype", type.key_dtype}, {"value_dtype", type.value_dtype}});
  TFN_ASSIGN_OR_RETURN(const std::string keys,
                       AddConstant(nodes, false, name + ">keys", entries.keys));
  TFN_ASSIGN_OR_RETURN(
      const std::string values,
      AddConstant(nodes, false, name + ">values", entries.values));
  AddNode(nodes, name + ">fill", "LookupTableImportV2", {handle, keys, values},
          {{"Tin", type.key_dtype}, {"Tout", type.value_dtype}});
  return AddNode(nodes, name, "Identity", {handle, "^" + name + ">fill"},
                 {{"T", DType::kResource}})
      .name();
}

}  // namespace

absl::StatusOr<std::string> AddConstant(NodeList& nodes, bool is_function,
                                        const std::string& name, Tensor value) {
  const auto mention = [&](const wire::NodeDef& def, std::string_view port) {
    return is_function ? absl::StrCat(def.name(), ":", port, ":0") : def.name();
  };
  if (const auto* const table = value.object_if<Table>(); table && !is_function)
    return AddTable(nodes, name, *table);
  if (const auto* const object = TensorSpec::Of(value).object) {
    return ValueError("it uses ", object->name,
                      " that was made outside it, which a graph cannot hold");
  }
  if (value.dtype() == DType::kResource) {
    TFN_ASSIGN_OR_RETURN(value, value.object<Variable>().Read());
  }
  if (value.dtype() != DType::kVariant) {
    TFN_ASSIGN_OR_RETURN(value, value.In(nullptr));
    return mention(AddNode(nodes, name, "Const", {},
                           {{"dtype", value.dtype()}, {"value", value}}),
                   "output");
  }
  const auto part = [&] { return absl::StrCat(name, ">part", nodes.size()); };
  const auto constant = [&](const Tensor& tensor) {
    return AddConstant(nodes, is_function, part(), tensor);
  };
  const auto number = [&](int64_t n) {
    return *constant(Tensor::Scalar(static_cast<int32_t>(n)));
  };
  const TensorList& list = value.object<TensorList>();
  const NamedAttr types[] = {{"element_dtype", list.dtype()},
                             {"shape_type", DType::kInt32}};
  const std::string any_shape = number(kUnknown);
  if (list.layout() == TensorList::Layout::kDense) {
    TFN_ASSIGN_OR_RETURN(const Tensor stacked, list.Stack());
    TFN_ASSIGN_OR_RETURN(const std::string rows, constant(stacked));
    return mention(
        AddNode(nodes, name, "TensorListFromTensor", {rows, any_shape}, types),
        "output_handle");
  }
  const std::string length = number(list.length());
  wire::NodeDef* last =
      &AddNode(nodes, part(), "TensorListReserve", {any_shape, length}, types);
  std::string_view port = "handle";
  for (int64_t i = 0; i < list.length(); ++i) {
    const absl::StatusOr<Tensor> element = list.Get(i);
    if (!element.ok()) continue;  // It was never set.
    TFN_ASSIGN_OR_RETURN(const std::string item, constant(*element));
    const std::string index = number(i);
    last = &AddNode(nodes, part(), "TensorListSetItem",
                    {mention(*last, port), index, item}, {types[0]});
    port = "output_handle";
  }
  last->set_name(name);
  return mention(*last, port);
}

}  // namespace tfn
