#include "core/graph/graph.h"

#include <algorithm>
#include <cassert>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "core/graph/file_ops.h"
#include "core/graph/infer.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

// Graphs are printed, searched and freed by recursion.
constexpr int kMaxDepth = 500;

const OpDef& kPlaceholder = RegisterOp({
    .name = "Placeholder",
    .signature = "-> output: dtype",
    .types = {{"dtype", kAnyDType}},
    .attrs = {{"dtype", AttrKind::kDType}, {"shape", PartialShape()}},
    .kind = OpKind::kInput,
    .infer =
        [](InferContext&) {
          return InvalidArgument("a Placeholder can only be a graph's input");
        },
});

std::string ValidName(std::string_view wanted) {
  std::string name(wanted);
  for (char& c : name) {
    if (!absl::ascii_isalnum(c) && c != '.' && c != '/' && c != '-') c = '_';
  }
  return absl::ascii_isalnum(name[0]) || name[0] == '.' ? name : "n" + name;
}

void Print(const Graph& graph, absl::flat_hash_set<const Graph*>& seen,
           std::string& out) {
  if (!seen.insert(&graph).second) return;
  const std::vector<std::string> names = UniqueNodeNames(graph);
  const auto mention = [&](std::string* text, Edge edge) {
    absl::StrAppend(text, names[edge.node]);
    if (edge.index > 0) absl::StrAppend(text, ":", edge.index);
  };
  const auto declare = [&](std::string* text, Edge edge) {
    mention(text, edge);
    absl::StrAppend(text, ": ", graph.info(edge).ToString());
  };
  absl::StrAppend(&out, out.empty() ? "" : "\n", "graph ", graph.name(), "(",
                  absl::StrJoin(graph.inputs(), ", ", declare), ") {\n");
  for (const Node& node : graph.nodes()) {
    if (node.op == &kPlaceholder) continue;
    out += "  ";
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      declare(&out, {node.id, static_cast<int32_t>(i)});
      out += i + 1 < node.outputs.size() ? ", " : " = ";
    }
    std::string arguments = absl::StrJoin(node.inputs, ", ", mention);
    for (size_t i = 0; i < node.attrs.size(); ++i) {
      const AttrDef& def = node.op->attrs[i];
      const std::string value = node.attrs[i].ToString();
      if (value == def.fallback.ToString() || def.name == "dtype") continue;
      absl::StrAppend(&arguments, arguments.empty() ? "" : ", ", def.name, "=",
                      value);
    }
    const std::string source = node.origin.source.ToString();
    absl::StrAppend(&out, node.op->name, "(", arguments, ")",
                    source.empty() ? "" : "  # ", source, "\n");
  }
  absl::StrAppend(&out, "  return ",
                  absl::StrJoin(graph.outputs(), ", ", mention), "\n}\n");
  for (const Node& node : graph.nodes()) {
    for (const GraphPtr& nested : node.graphs()) Print(*nested, seen, out);
  }
}

// Describes the graph that `op` holds in its attribute `i`.
std::string RoleOf(const OpDef& op, size_t i, const Graph& graph) {
  if (op.kind == OpKind::kCall) return absl::StrCat("`", graph.name(), "`");
  if (op.kind == OpKind::kIf || op.kind == OpKind::kCase) return "a branch";
  if (op.kind != OpKind::kLoop) return absl::StrCat("a function of ", op.name);
  return op.attrs[i].name == "body" ? "a loop body" : "a loop condition";
}

// Calls `visit` with each node of this kind, and the path to it. A graph that
// is called from several places is searched once.
template <typename Visit>
void Search(const Graph& graph, OpKind kind, const std::string& path,
            absl::flat_hash_set<const Graph*>& seen, const Visit& visit) {
  if (!graph.Contains(kind) || !seen.insert(&graph).second) return;
  for (const Node& node : graph.nodes()) {
    if (node.op->kind == kind) visit(node, path);
    for (size_t i = 0; i < node.attrs.size(); ++i) {
      for (const GraphPtr& nested : node.attrs[i].graphs()) {
        const std::string role = RoleOf(*node.op, i, *nested);
        Search(*nested, kind, absl::StrCat(role, " in ", path), seen, visit);
      }
    }
  }
}

template <typename Visit>
void Search(const Graph& graph, OpKind kind, const Visit& visit) {
  absl::flat_hash_set<const Graph*> seen;
  Search(graph, kind, absl::StrCat("`", graph.name(), "`"), seen, visit);
}

}  // namespace

absl::StatusOr<std::vector<AttrValue>> BindAttrs(const OpDef& op,
                                                 NamedAttrs given) {
  std::vector<AttrValue> attrs(op.attrs.size());
  for (const NamedAttr& attr : given) {
    const int index = op.FindAttr(attr.name);
    if (index < 0) return InvalidArgument("there is no attribute ", attr.name);
    if (attr.value.kind() != op.attrs[index].kind) {
      return TypeError("attribute ", attr.name, " cannot be ",
                       attr.value.ToString());
    }
    attrs[index] = attr.value;
  }
  for (size_t i = 0; i < attrs.size(); ++i) {
    if (attrs[i].kind() == AttrKind::kNone) attrs[i] = op.attrs[i].fallback;
    if (attrs[i].kind() == AttrKind::kNone) {
      return InvalidArgument("attribute ", op.attrs[i].name, " is missing");
    }
  }
  return attrs;
}

const AttrValue& Node::attr(std::string_view name) const {
  const int index = op->FindAttr(name);
  assert(index >= 0);
  return attrs[index];
}

std::vector<NamedAttr> Node::named_attrs() const {
  std::vector<NamedAttr> named;
  named.reserve(attrs.size());
  for (size_t i = 0; i < attrs.size(); ++i)
    named.push_back({op->attrs[i].name, attrs[i]});
  return named;
}

std::vector<GraphPtr> Node::graphs() const {
  std::vector<GraphPtr> all;
  for (const AttrValue& attr : attrs) {
    all.insert(all.end(), attr.graphs().begin(), attr.graphs().end());
  }
  return all;
}

Graph::~Graph() {
  for (const auto& attachment : attachments_) delete attachment.load();
}

Edge Graph::AddInput(ValueInfo info, std::string name) {
  Node& node = nodes_.emplace_back();
  node.op = &kPlaceholder;
  node.id = static_cast<int32_t>(nodes_.size() - 1);
  node.attrs = {info.dtype,
                info.is_handle() ? PartialShape::Scalar() : info.shape};
  node.outputs.push_back(std::move(info));
  node.origin = {kPlaceholder.name, std::move(name)};
  return inputs_.emplace_back(Edge{node.id, 0});
}

absl::StatusOr<const Node*> Graph::AddNode(const OpDef& op,
                                           absl::Span<const Edge> inputs,
                                           NamedAttrs attrs,
                                           NodeOptions options) {
  Node node{.op = &op,
            .id = static_cast<int32_t>(nodes_.size()),
            .inputs = {inputs.begin(), inputs.end()},
            .origin = {op.name, std::move(options.name), options.source},
            .device = options.device,
            .effect = op.effect};
  const absl::Status status = [&]() -> absl::Status {
    TFN_ASSIGN_OR_RETURN(node.attrs, BindAttrs(op, attrs));
    absl::InlinedVector<const ValueInfo*, 4> infos;
    for (Edge edge : inputs) infos.push_back(&info(edge));
    TFN_ASSIGN_OR_RETURN(node.outputs, CheckTypes(node, infos));
    return InferContext(node, infos, node.outputs).Run();
  }();
  if (!status.ok()) {
    const bool is_value_error =
        absl::IsInvalidArgument(status) && MistakeOf(status) == Mistake::kNone;
    return Prefixed(
        node.origin.ToString(),
        is_value_error ? WithMistake(status, Mistake::kValue) : status);
  }
  for (const GraphPtr& nested : node.graphs()) {
    if (nested->depth_ == kMaxDepth) {
      return Prefixed(node.origin.ToString(),
                      ValueError("calls, branches and loops are nested more "
                                 "than ",
                                 kMaxDepth,
                                 " deep. Use a loop, or "
                                 "call the functions one after another."));
    }
    node.effect = std::max(node.effect, nested->effect());
    depth_ = std::max(depth_, nested->depth_ + 1);
    kinds_ |= nested->kinds_;
  }
  kinds_ |= BitOf(op.kind);
  effect_ = std::max(effect_, node.effect);
  return &nodes_.emplace_back(std::move(node));
}

void Graph::Refine(Edge edge, TensorSpec spec) {
  static_cast<TensorSpec&>(nodes_[edge.node].outputs[edge.index]) =
      std::move(spec);
}

void Graph::MoveLastNodeTo(int32_t id) {
  Node& old = nodes_[id];
  Node& last = nodes_.back();
  old.op = last.op;
  old.attrs = std::move(last.attrs);
  old.outputs.insert(old.outputs.end(),
                     last.outputs.begin() + std::ssize(old.outputs),
                     last.outputs.end());
  nodes_.pop_back();
}

int Graph::InputBehind(Edge edge) const {
  const auto passes_through = [&](const Node& producer) {
    if (producer.op->kind != OpKind::kLoop)
      return producer.op->kind == OpKind::kIdentity;
    const Graph& body = *producer.attr<GraphPtr>("body");
    return body.InputBehind(body.outputs()[edge.index]) == edge.index;
  };
  while (passes_through(node(edge.node)))
    edge = node(edge.node).inputs[edge.index];
  if (node(edge.node).op != &kPlaceholder) return -1;
  // A trace adds its arguments first, so most inputs need no search.
  if (edge.node < std::ssize(inputs_) && inputs_[edge.node] == edge)
    return edge.node;
  return static_cast<int>(std::ranges::find(inputs_, edge) - inputs_.begin());
}

Graph::Attachment* Graph::Attach(Slot slot,
                                 std::unique_ptr<Attachment> fresh) const {
  Attachment* winner = nullptr;
  return attachments_[slot].compare_exchange_strong(winner, fresh.get())
             ? fresh.release()
             : winner;
}

std::string Graph::ToString() const {
  absl::flat_hash_set<const Graph*> seen;
  std::string out;
  Print(*this, seen, out);
  return out;
}

void Graph::ReserveName(std::string_view name, int32_t first,
                        absl::Span<const Edge> results) {
  absl::flat_hash_set<int32_t> kept;
  for (const Edge result : results) kept.insert(result.node);
  for (auto node = nodes_.begin() + first; node != nodes_.end(); ++node) {
    if (node->origin.name == name && !kept.contains(node->id))
      absl::StrAppend(&node->origin.name, "/", node->op->name);
  }
}

std::vector<std::string> UniqueNodeNames(
    const Graph& graph, absl::Span<const std::string> reserved) {
  std::vector<std::string> names(graph.nodes().size());
  absl::flat_hash_set<std::string> taken(reserved.begin(), reserved.end());
  absl::flat_hash_map<std::string, int> last_suffix;
  const auto choose = [&](const Node& node) {
    if (!names[node.id].empty()) return;
    const std::string stem =
        ValidName(node.origin.name.empty() ? node.op->name : node.origin.name);
    std::string name = stem;
    while (!taken.insert(name).second) {
      name = absl::StrCat(stem, "_", ++last_suffix[stem]);
    }
    names[node.id] = std::move(name);
  };
  for (Edge input : graph.inputs()) choose(graph.node(input.node));
  for (const Node& node : graph.nodes()) {
    if (!node.origin.name.empty()) choose(node);
  }
  for (const Node& node : graph.nodes()) choose(node);
  return names;
}

std::vector<HostCall> FindHostCalls(const Graph& graph) {
  std::vector<HostCall> calls;
  Search(graph, OpKind::kHostCode,
         [&](const Node& node, const std::string& path) {
           for (const AttrValue& attr : node.attrs) {
             if (attr.kind() == AttrKind::kHostFunction)
               calls.push_back({attr.as<HostFunctionPtr>().get(), path});
           }
         });
  return calls;
}

std::vector<FileUse> FindFileUses(const Graph& graph) {
  std::vector<FileUse> uses;
  for (const OpKind kind : {OpKind::kFile, OpKind::kDataset}) {
    Search(graph, kind, [&](const Node& node, const std::string& path) {
      uses.push_back({&node, path});
    });
  }
  return uses;
}

}  // namespace tfn
