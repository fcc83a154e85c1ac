#include "core/runtime/inspect/dot.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/runtime/inspect/text.h"

namespace tfn::dot {
namespace {

constexpr size_t kLongestLine = 72;

constexpr std::string_view kLook = R"(
  graph [fontname="Helvetica,Arial,sans-serif", fontsize=11, labelloc=t, nodesep=0.22, ranksep=0.22, newrank=true];
  node [fontname="Helvetica,Arial,sans-serif", fontsize=11, shape=box, style="rounded,filled", margin="0.08,0.03", height=0.25];
  edge [fontname="Helvetica,Arial,sans-serif", fontsize=9, color="#57606a", fontcolor="#57606a", arrowsize=0.6];
)";

// Graphviz needs minutes for its best layout of some hundreds of boxes. So past
// this many it gets fewer steps, and labels of edges get no rows of their own.
constexpr int64_t kMostBoxesForCare = 150;
constexpr std::string_view kHaste = "  graph [ranksep=0.35, nslimit=2];\n";

// Each is in the order of its enum.
constexpr std::string_view kBoxes[] = {
    R"(color="#8c959f", fillcolor=white)",
    R"(color="#bf8700", fillcolor="#fff8c5")",
    R"(color="#1a7f37", fillcolor="#dafbe1")",
    R"(color="#8c959f", fillcolor=white, fontcolor="#6e7781", style="rounded,filled,dashed")",
    R"(color="#cf222e", fillcolor="#ffebe9", shape=component, style=filled, margin="0.12,0.03")",
    R"(color="#0969da", fillcolor="#ddf4ff", style=filled)",
    R"(color="#0969da", fillcolor="#ddf4ff", shape=cylinder, style=filled)",
    R"(color="#d0d7de", fillcolor="#f6f8fa", style=filled)",
    R"(color="#8250df", fillcolor="#ecd8ff", style=filled)",
};
constexpr std::string_view kFrames[] = {
    R"(color="#8250df"; fillcolor="#fbf5ff"; style="rounded,filled")",
    R"(color="#1b7c83"; fillcolor="#f0fbfb"; style="rounded,filled")",
    R"(color="#8c959f"; fillcolor="#f6f8fa"; style="rounded,filled")",
    R"(color="#afb8c1"; style="rounded,dashed")",
};
constexpr std::string_view kArrows[] = {
    "",
    R"(color="#8250df", style=dotted)",
    R"(color="#8250df", style=dashed, dir=back, weight=0)",
    "style=invis, weight=0",
};

// Graphviz expands \N and the like even in an HTML label.
std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(Printable(text, kLongestLine), {{"&", "&amp;"},
                                                             {"<", "&lt;"},
                                                             {">", "&gt;"},
                                                             {"\"", "&quot;"},
                                                             {"\\", "\\\\"}});
}

std::string Table(const std::vector<std::string>& cells,
                  std::string_view between) {
  if (cells.empty()) return R"("")";
  return absl::StrCat(
      R"(<<table border="0" cellspacing="0" cellpadding="0"><tr><td>)",
      absl::StrJoin(cells, between), "</td></tr></table>>");
}

}  // namespace

Label& Label::Title(std::string_view text) { return Add("<b>", text, "</b>"); }

Label& Label::Text(std::string_view text) {
  return Add(R"(<font point-size="10">)", text, "</font>");
}

Label& Label::Remark(std::string_view text) {
  return Add(R"(<font point-size="9" color="#6e7781">)", text, "</font>");
}

Label& Label::Tag(std::string_view text) {
  return Add(R"(<font point-size="10" color="#953800"><i>)", text,
             "</i></font>");
}

Label& Label::Add(std::string_view before, std::string_view text,
                  std::string_view after) {
  if (!text.empty())
    lines_.push_back(absl::StrCat(before, Escaped(text), after));
  return *this;
}

std::string Label::InColumn() const {
  return Table(lines_, "</td></tr><tr><td>");
}
std::string Label::InRow() const {
  return Table(lines_, "</td><td width=\"6\"></td><td>");
}

Writer::Id Writer::Add(Box box, const Label& label) {
  absl::StrAppend(&nodes_, indent_, "n", boxes_, " [",
                  kBoxes[static_cast<size_t>(box)],
                  ", label=", label.InColumn(), "];\n");
  return boxes_++;
}

void Writer::Connect(Id from, Id to, std::string_view text, Arrow arrow) {
  edges_.push_back({from, to, Escaped(text), arrow});
}

void Writer::Align(Id first) {
  if (boxes_ - first < 2) return;
  absl::StrAppend(&nodes_, indent_, "{rank=same;");
  for (Id id = first; id < boxes_; ++id)
    absl::StrAppend(&nodes_, " n", id, ";");
  nodes_ += "}\n";
}

void Writer::Open(Frame frame, const Label& label) {
  absl::StrAppend(&nodes_, indent_, "subgraph cluster_", frames_++, " {\n");
  indent_ += "  ";
  absl::StrAppend(&nodes_, indent_, kFrames[static_cast<size_t>(frame)],
                  "; labeljust=l; label=", label.InRow(), ";\n");
}

void Writer::Close() {
  indent_.resize(indent_.size() - 2);
  absl::StrAppend(&nodes_, indent_, "}\n");
}

std::string Writer::Finish(const Label& caption) const {
  const bool is_large = boxes_ > kMostBoxesForCare;
  std::string out =
      absl::StrCat("digraph tracefn {", kLook, is_large ? kHaste : "",
                   "  label=", caption.InColumn(), ";\n", nodes_);
  for (const auto& [from, to, text, arrow] : edges_) {
    std::string attributes(kArrows[static_cast<size_t>(arrow)]);
    if (!text.empty()) {
      absl::StrAppend(&attributes, attributes.empty() ? "" : ", ",
                      is_large ? "xlabel" : "label", "=< ", text, ">");
    }
    absl::StrAppend(&out, "  n", from, " -> n", to,
                    attributes.empty() ? "" : " [" + attributes + "]", ";\n");
  }
  return out + "}\n";
}

}  // namespace tfn::dot
