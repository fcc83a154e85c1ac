#include "core/runtime/inspect/drawing.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/compile/graph_layout.h"
#include "core/graph/controlled_graphs.h"
#include "core/graph/ports.h"
#include "core/runtime/inspect/dot.h"
#include "core/runtime/inspect/text.h"
#include "core/runtime/runner/device_scope.h"
#include "core/tensor/elements.h"

namespace tfn {
namespace {

using dot::Arrow;
using dot::Box;
using dot::Frame;
using dot::Label;
using Id = dot::Writer::Id;

// Functions that call others twice would make a drawing grow exponentially. So
// past this many boxes, a graph that has been drawn is not drawn again.
constexpr int64_t kMostBoxesWithRepeats = 2000;
constexpr int kMostDepth = 32;
constexpr size_t kMostLinesOfAKind = 4;
constexpr int64_t kMostElementsShown = 4;
// More would be a tangle. The names of the boxes say the same.
constexpr size_t kMostBackwardArrows = 3;

// Ops of two inputs whose order makes no difference.
constexpr std::string_view kCommutative[] = {
    "Add",     "AddV2",   "Equal", "LogicalAnd", "LogicalOr",
    "Maximum", "Minimum", "Mul",   "NotEqual"};

// Where a value comes from. A constant has no box: its readers spell it out.
struct Wire {
  std::optional<Id> box;
  std::string text;  // The constant, or which of several results it is.
};
using Wires = std::vector<Wire>;

Wire ConstantWire(const ValueInfo& info) {
  const Tensor& value = info.constant;
  const bool is_short =
      value.rank() == 0 || (value.rank() == 1 && !IsInexact(value.dtype()) &&
                            value.num_elements() <= kMostElementsShown);
  return {.text =
              is_short ? FormatElements(value) : "constant " + info.ToString()};
}

std::string_view ShortName(const Device& device) {
  return absl::StripPrefix(device.name(), "/device:");
}

std::string Numbered(std::string_view noun, size_t i, size_t count) {
  return count == 1 ? std::string(noun) : absl::StrCat(noun, " ", i);
}

bool IsCommutative(const Node& node) {
  return std::ranges::count(kCommutative, node.op->name) > 0;
}

// "axis" or "values 2", for each input.
std::vector<std::string> InputNames(const Node& node) {
  const std::vector<Port>& ports = node.op->inputs;
  // An op's own "x" and "y" would be taken for the user's.
  if (ports.size() == 2 && ports[0].name.size() == 1 &&
      ports[1].name.size() == 1) {
    return {"left", "right"};
  }
  std::vector<std::string> names;
  const std::vector<int> sizes =
      PortSizes(ports, static_cast<int>(node.inputs.size()), node)
          .value_or(std::vector<int>());
  for (size_t port = 0; port < sizes.size(); ++port) {
    for (int i = 0; i < sizes[port]; ++i) {
      names.push_back(Numbered(ports[port].name, i, sizes[port]));
    }
  }
  names.resize(node.inputs.size());
  return names;
}

// Those that differ from their defaults, and that nothing else shows.
std::vector<std::string> AttrLines(const Node& node) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < node.attrs.size(); ++i) {
    const AttrDef& def = node.op->attrs[i];
    if (def.kind >= AttrKind::kTensor || def.kind == AttrKind::kDType) continue;
    const std::string value = node.attrs[i].ToString();
    if (value != def.fallback.ToString()) {
      lines.push_back(absl::StrCat(def.name, " = ", value));
    }
  }
  return lines;
}

std::vector<std::string> TypeLines(const Node& node) {
  std::vector<std::string> lines;
  lines.reserve(node.outputs.size());
  for (const ValueInfo& info : node.outputs) lines.push_back(info.ToString());
  if (lines.size() > 1 &&
      std::ranges::count(lines, lines[0]) == std::ssize(lines)) {
    return {absl::StrCat(lines.size(), " × ", lines[0])};
  }
  return lines;
}

void AddSome(const std::vector<std::string>& lines,
             Label& (Label::*add)(std::string_view), Label& label) {
  const size_t shown =
      lines.size() > kMostLinesOfAKind + 1 ? kMostLinesOfAKind : lines.size();
  for (size_t i = 0; i < shown; ++i) (label.*add)(lines[i]);
  if (shown < lines.size()) {
    label.Remark(absl::StrCat("and ", lines.size() - shown, " more"));
  }
}

const HostFunction* CallbackOf(const Node& node) {
  for (const AttrValue& attr : node.attrs) {
    if (attr.kind() == AttrKind::kHostFunction) {
      return attr.as<HostFunctionPtr>().get();
    }
  }
  return nullptr;
}

std::string LineOf(const Node& node) {
  return std::string(BaseName(node.origin.source.ToString()));
}

// The line of all nodes that have one, as in a loaded model; or "".
std::string CommonLine(const Graph& graph) {
  std::string common;
  absl::flat_hash_set<const Graph*> seen;
  for (std::vector<const Graph*> left = {&graph}; !left.empty();) {
    const Graph& next = *left.back();
    left.pop_back();
    for (const Node& node : next.nodes()) {
      const std::string line = LineOf(node);
      if (common.empty()) common = line;
      if (!line.empty() && line != common) return "";
      for (const GraphPtr& nested : node.graphs()) {
        if (seen.insert(nested.get()).second) left.push_back(nested.get());
      }
    }
  }
  return common;
}

// What the runner will do with a node.
enum class Fate : uint8_t { kUnused, kCompiled, kOnHost };

std::vector<Fate> FatesOf(const Graph& graph) {
  std::vector<Fate> fates(graph.nodes().size(), Fate::kUnused);
  // Not the one that stays with the graph, which may still grow.
  const GraphLayout layout(graph);
  for (const auto [node, host_reason] : layout.steps()) {
    fates[node->id] = host_reason != nullptr ? Fate::kOnHost : Fate::kCompiled;
  }
  return fates;
}

// A nested graph's inputs have no boxes: arrows go straight to their readers.
class Artist {
 public:
  explicit Artist(const Graph& graph)
      : graph_(graph), common_line_(CommonLine(graph)) {}

  Drawing Draw(absl::Span<const std::string> output_names) {
    Wires inputs;
    for (Edge edge : graph_.inputs()) inputs.push_back(DrawInput(edge));
    const Wires results = DrawGraph(graph_, inputs);
    for (size_t i = 0; i < results.size(); ++i) {
      const Label label =
          Label()
              .Title(i < output_names.size()
                         ? output_names[i]
                         : Numbered("output", i, results.size()))
              .Text(graph_.info(graph_.outputs()[i]).ToString());
      Connect(results[i], out_.Add(Box::kInputOrOutput, label));
    }
    Label caption = Label().Title(graph_.name()).Remark(common_line_);
    if (const Device* const device = CurrentDevice().value_or(nullptr)) {
      caption.Remark(absl::StrCat("on ", ShortName(*device), " unless marked"));
    }
    return {out_.Finish(caption), out_.box_count()};
  }

 private:
  Wire DrawInput(Edge edge) {
    const ValueInfo& info = graph_.info(edge);
    if (info.constant) return ConstantWire(info);
    const bool is_variable = info.is_variable();
    const TensorSpec shown = is_variable && info.inner != DType::kInvalid
                                 ? TensorSpec{info.inner, info.shape}
                                 : static_cast<const TensorSpec&>(info);
    return {out_.Add(is_variable ? Box::kVariable : Box::kInputOrOutput,
                     Label()
                         .Title(graph_.node(edge.node).origin.name)
                         .Text(shown.ToString()))};
  }

  // Returns its outputs.
  Wires DrawGraph(const Graph& graph, absl::Span<const Wire> inputs) {
    drawn_.insert(&graph);
    ++depth_;
    std::vector<Wires> results(graph.nodes().size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      results[graph.inputs()[i].node] = {inputs[i]};
    }
    const auto wires_of = [&](absl::Span<const Edge> edges) {
      Wires wires;
      for (Edge edge : edges) {
        const Wires& made = results[edge.node];
        wires.push_back(made.empty() ? ConstantWire(graph.info(edge))
                                     : made[edge.index]);
      }
      return wires;
    };
    const auto is_known = [](const ValueInfo& info) {
      return static_cast<bool>(info.constant);
    };
    const std::vector<Fate> fates = FatesOf(graph);
    for (const Node& node : graph.nodes()) {
      const Fate fate = fates[node.id];
      const bool is_constant =
          fate == Fate::kUnused && std::ranges::all_of(node.outputs, is_known);
      if (is_constant || !results[node.id].empty()) continue;
      results[node.id] = DrawNode(node, fate, wires_of(node.inputs));
    }
    --depth_;
    return wires_of(graph.outputs());
  }

  Wires DrawNode(const Node& node, Fate fate, const Wires& inputs) {
    // An arrow says as much as these. A file's functions are full of them.
    if (node.op->kind == OpKind::kVariableRead ||
        (node.op->kind == OpKind::kIdentity && depth_ > 1 &&
         node.device == nullptr)) {
      return inputs;
    }
    const std::vector<GraphPtr> graphs = ControlledGraphs(node);
    const auto is_repeat = [&](const GraphPtr& graph) {
      return drawn_.contains(graph.get());
    };
    if (graphs.empty() || fate == Fate::kUnused || depth_ > kMostDepth ||
        (out_.box_count() > kMostBoxesWithRepeats &&
         std::ranges::all_of(graphs, is_repeat))) {
      return DrawOp(node, fate, inputs);
    }
    if (node.op->kind == OpKind::kLoop) return DrawLoop(node, fate, inputs);
    if (node.op->kind != OpKind::kCall) return DrawChoice(node, fate, inputs);
    Open(Frame::kCall, graphs[0]->name(), node, fate);
    Wires results = DrawGraph(*graphs[0], inputs);
    out_.Close();
    return results;
  }

  Wires DrawOp(const Node& node, Fate fate, const Wires& inputs) {
    const HostFunction* const callback = CallbackOf(node);
    const std::vector<std::string> names = InputNames(node);
    std::vector<std::string> constants;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].box) continue;
      constants.push_back(absl::StrCat(
          IsCommutative(node) ? "with " : names[i] + " = ", inputs[i].text));
    }

    Label label;
    label.Title(callback != nullptr ? callback->name : node.op->name);
    for (const GraphPtr& graph : node.graphs()) {
      label.Remark(graph->name() + " (not drawn here)");
    }
    AddSome(constants, &Label::Remark, label);
    AddSome(AttrLines(node), &Label::Remark, label);
    AddSome(TypeLines(node), &Label::Text, label);
    AddPlace(node, fate, label);
    const Id box = out_.Add(callback != nullptr      ? Box::kCallback
                            : fate == Fate::kUnused  ? Box::kUnusedOp
                            : fate == Fate::kOnHost  ? Box::kOpOnHost
                            : node.device != nullptr ? Box::kOpOnOwnDevice
                                                     : Box::kOp,
                            label);

    const bool has_order = inputs.size() - constants.size() > 1 &&
                           !IsCommutative(node) && !node.outputs.empty();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].box) Connect(inputs[i], box, has_order ? names[i] : "");
    }
    KeepInFrame(box, inputs);
    Wires results(node.outputs.size(), {box});
    for (size_t i = 0; i < results.size() && results.size() > 1; ++i) {
      results[i].text = absl::StrCat(":", i);
    }
    return results;
  }

  // Each value that changes has a box for the start of an iteration, and one
  // for its end.
  Wires DrawLoop(const Node& node, Fate fate, const Wires& inputs) {
    const Graph& body = *node.attr<GraphPtr>("body");
    std::vector<int> changing;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (body.InputBehind(body.outputs()[i]) != i) changing.push_back(i);
    }
    const auto name_of = [&](int i) {
      const std::string& name = body.node(body.inputs()[i].node).origin.name;
      return name.empty() || name == "state" ? absl::StrCat("state ", i) : name;
    };
    Open(Frame::kLoop, node.op->name, node, fate);
    Wires state = inputs;
    const Id first = out_.box_count();
    for (const int i : changing) {
      state[i] =
          DrawJoin(Label().Title(name_of(i)).Text(node.outputs[i].ToString()),
                   {inputs[i]}, {"at first"});
    }
    out_.Align(first);
    const std::optional<Id> outer = top_;
    if (!changing.empty()) top_ = first;
    out_.Open(Frame::kPart, Label().Remark("condition"));
    const Wires holds = DrawGraph(*node.attr<GraphPtr>("cond"), state);
    DrawJoin(Label().Title("go on?"), holds, {"always"});
    out_.Close();
    out_.Open(Frame::kPart, Label().Remark("body"));
    const Wires next = DrawGraph(body, state);
    out_.Close();
    const Id first_end = out_.box_count();
    for (const int i : changing) {
      const Wire end =
          DrawJoin(Label().Title("next " + name_of(i)), {next[i]}, {"always"});
      if (changing.size() <= kMostBackwardArrows) {
        // NOLINTNEXTLINE(bugprone-unchecked-optional-access): both are joins.
        out_.Connect(*state[i].box, *end.box, "", Arrow::kBackwards);
      }
      state[i] = end;
    }
    out_.Align(first_end);
    top_ = outer;
    out_.Close();
    return state;
  }

  Wires DrawChoice(const Node& node, Fate fate, const Wires& inputs) {
    const std::vector<GraphPtr> branches = node.graphs();
    const bool is_if = node.op->kind == OpKind::kIf;
    Open(Frame::kChoice, node.op->name, node, fate);
    const Id chooser = out_.box_count();
    DrawJoin(Label().Title(is_if ? "true?" : "which?"), {inputs[0]},
             {"always"});
    const std::optional<Id> outer = std::exchange(top_, chooser);
    std::vector<std::string> names;
    std::vector<Wires> results(node.outputs.size());  // Of each branch.
    for (size_t b = 0; b < branches.size(); ++b) {
      names.push_back(!is_if   ? absl::StrCat("branch ", b)
                      : b == 0 ? "then"
                               : "else");
      out_.Open(Frame::kPart, Label().Remark(names[b]));
      const Id first = out_.box_count();
      const Wires given =
          DrawGraph(*branches[b], absl::MakeConstSpan(inputs).subspan(1));
      out_.Close();
      for (size_t i = 0; i < given.size(); ++i) results[i].push_back(given[i]);
      if (out_.box_count() > first) {
        out_.Connect(chooser, first, "", Arrow::kControl);
      }
    }
    Wires chosen;
    const Id first_result = out_.box_count();
    for (size_t i = 0; i < results.size(); ++i) {
      chosen.push_back(
          DrawJoin(Label()
                       .Title(Numbered("result", i, results.size()))
                       .Text(node.outputs[i].ToString()),
                   results[i], names));
    }
    out_.Align(first_result);
    top_ = outer;
    out_.Close();
    return chosen;
  }

  // A box of control flow, which takes one of `sources` in each of `cases`.
  Wire DrawJoin(Label label, const Wires& sources,
                const std::vector<std::string>& cases) {
    for (size_t i = 0; i < sources.size(); ++i) {
      if (!sources[i].box) label.Remark(cases[i] + ": " + sources[i].text);
    }
    const Id box = out_.Add(Box::kControl, label);
    for (size_t i = 0; i < sources.size(); ++i) {
      if (!sources[i].box) continue;
      Connect(sources[i], box, sources.size() > 1 ? cases[i] : "");
    }
    KeepInFrame(box, sources);
    return {box};
  }

  // Graphviz would lift a box that needs nothing from inside its loop or choice
  // above their start, and stretch their frame.
  void KeepInFrame(Id box, const Wires& inputs) {
    const auto is_inside = [&](const Wire& wire) { return wire.box >= top_; };
    if (top_ && std::ranges::none_of(inputs, is_inside)) {
      out_.Connect(*top_, box, "", Arrow::kHidden);
    }
  }

  void Open(Frame frame, std::string_view title, const Node& node, Fate fate) {
    Label label = Label().Title(title);
    AddPlace(node, fate, label);
    out_.Open(frame, label);
  }

  // Where a node is in the user's program, and where it runs.
  void AddPlace(const Node& node, Fate fate, Label& label) const {
    if (node.origin.name != node.op->name) label.Remark(node.origin.name);
    if (const std::string line = LineOf(node); line != common_line_) {
      label.Remark(line);
    }
    if (fate == Fate::kUnused) {
      label.Remark("unused");
    } else if (fate == Fate::kOnHost && ControlledGraphs(node).empty()) {
      label.Tag(CallbackOf(node) != nullptr ? "host callback" : "on the host");
    } else if (node.device != nullptr) {
      label.Tag(absl::StrCat("on ", ShortName(*node.device)));
    } else if (fate == Fate::kOnHost) {
      label.Tag("run by the host");
    }
  }

  void Connect(const Wire& from, Id to, std::string_view port = {}) {
    if (!from.box) {
      out_.Connect(out_.Add(Box::kConstant, Label().Text(from.text)), to);
      return;
    }
    const bool has_both = !from.text.empty() && !port.empty();
    out_.Connect(*from.box, to,
                 absl::StrCat(from.text, has_both ? " as " : "", port));
  }

  const Graph& graph_;
  const std::string common_line_;
  dot::Writer out_;
  absl::flat_hash_set<const Graph*> drawn_;
  int depth_ = 0;
  std::optional<Id> top_;  // The first box of the innermost loop or choice.
};

}  // namespace

Drawing Draw(const Graph& graph, absl::Span<const std::string> output_names) {
  return Artist(graph).Draw(output_names);
}

}  // namespace tfn
