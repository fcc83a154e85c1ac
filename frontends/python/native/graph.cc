#include "frontends/python/native/graph.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/runtime/device.h"
#include "core/runtime/inspect/drawing.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

template <typename Edges>
nb::list Symbols(const GraphPtr& graph, const Edges& edges) {
  nb::list tensors;
  for (Edge edge : edges) tensors.append(Wrap(Value(graph, edge)));
  return tensors;
}

const Node& NodeAt(const GraphRef& self, size_t id) {
  if (id >= self.graph->nodes().size()) throw nb::index_error();
  return self.graph->nodes()[id];
}

nb::object FromAttr(const AttrValue& value) {
  if (value.is_list()) {
    nb::list items;
    for (const AttrValue& item : value.items()) items.append(FromAttr(item));
    return items;
  }
  switch (value.kind()) {
    case AttrKind::kBool:
      return nb::bool_(value.as<bool>());
    case AttrKind::kInt:
      return nb::int_(value.as<int64_t>());
    case AttrKind::kFloat:
      return nb::float_(value.as<double>());
    case AttrKind::kString:
      return nb::bytes(value.as<std::string>().data(),
                       value.as<std::string>().size());
    case AttrKind::kDType:
      return FromDType(value.as<DType>());
    case AttrKind::kShape:
      return FromShape(value.as<PartialShape>());
    case AttrKind::kTensor:
      return Wrap(value.as<Tensor>());
    default:
      return Text(value.ToString());
  }
}

nb::dict NodeFacts(const GraphRef& self, size_t id) {
  const Node& node = NodeAt(self, id);
  std::vector<Edge> outputs(node.outputs.size());
  for (int32_t i = 0; Edge& output : outputs) output = {node.id, i++};
  nb::dict attrs;
  for (size_t i = 0; i < node.attrs.size(); ++i) {
    attrs[Text(node.op->attrs[i].name)] = FromAttr(node.attrs[i]);
  }
  nb::dict facts;
  facts["type"] = Text(node.op->name);
  facts["inputs"] = Symbols(self.graph, node.inputs);
  facts["outputs"] = Symbols(self.graph, outputs);
  facts["attrs"] = attrs;
  facts["device"] = Text(node.device != nullptr ? node.device->name() : "");
  facts["source"] = Text(node.origin.source.ToString());
  return facts;
}

}  // namespace

void BindGraph(nb::module_& module) {
  nb::class_<GraphRef>(module, "GraphRef")
      .def_prop_ro(
          "name", [](const GraphRef& self) { return Text(self.graph->name()); })
      .def_prop_ro("address",
                   [](const GraphRef& self) {
                     return reinterpret_cast<uintptr_t>(self.graph.get());
                   })
      .def("inputs",
           [](const GraphRef& self) {
             return Symbols(self.graph, self.graph->inputs());
           })
      .def("outputs",
           [](const GraphRef& self) {
             return Symbols(self.graph, self.graph->outputs());
           })
      .def("node_names",
           [](const GraphRef& self) { return UniqueNodeNames(*self.graph); })
      .def("node", NodeFacts)
      .def("draw",
           [](const GraphRef& self, const nb::list& output_names) {
             std::vector<std::string> names;
             for (nb::handle name : output_names) {
               names.emplace_back(View(nb::cast<nb::bytes>(name)));
             }
             const Drawing drawing = Draw(*self.graph, names);
             return nb::make_tuple(Text(drawing.dot), drawing.box_count);
           })
      .def("text",
           [](const GraphRef& self) { return Text(self.graph->ToString()); });

  module.def("edge_of", [](nb::handle tensor) {
    const Value* value = AsValue(tensor.ptr());
    if (value == nullptr || !value->is_symbolic()) {
      throw nb::attribute_error("an eager tensor belongs to no graph");
    }
    return nb::make_tuple(GraphRef{value->graph()}, value->edge().node,
                          value->edge().index);
  });

  nb::class_<TraceRef>(module, "TraceRef")
      .def("graph",
           [](const TraceRef& self) {
             return GraphRef{self.function->closure().graph};
           })
      .def("captures",
           [](const TraceRef& self) {
             return WrapAll(self.function->closure().captures);
           })
      .def("variables",
           [](const TraceRef& self) {
             const std::vector<Tensor> handles = self.function->variables();
             return WrapAll(Values(handles.begin(), handles.end()));
           })
      .def("explain", [](const TraceRef& self) {
        return Text(Take(self.function->Explain()));
      });
}

}  // namespace tfn::python
