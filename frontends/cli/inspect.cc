// `tracefn inspect`.

#include <algorithm>
#include <ostream>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/runtime/inspect/drawing.h"
#include "core/runtime/inspect/json.h"
#include "core/runtime/inspect/text.h"
#include "frontends/cli/setup.h"

namespace tfn::cli {
namespace {

using Summary = ModelFile::Summary;

std::string Strings(const std::vector<std::string>& texts) {
  return json::Array(texts, json::String);
}

// Savers, gradients and unused functions may hold any op, which does no harm.
bool IsLacking(const ModelFile::OpCount& op, const Summary& summary) {
  if (op.is_supported) return false;
  const std::string words = "the op `" + op.op + "`";
  return std::ranges::any_of(summary.entries, [&](const auto& entry) {
    return std::ranges::any_of(entry.lacks, [&](const std::string& lack) {
      return absl::StrContains(lack, words);
    });
  });
}

absl::Status Check(const Summary& summary) {
  if (summary.entries.empty()) {
    return FailedPrecondition("the model has no signatures");
  }
  std::vector<std::string> broken;
  for (const ModelFile::Entry& entry : summary.entries) {
    if (entry.status.ok()) continue;
    if (entry.signature.empty()) {
      return FailedPrecondition("the model cannot run");
    }
    broken.push_back(entry.signature);
  }
  if (broken.empty()) return absl::OkStatus();
  return FailedPrecondition("the signature", broken.size() > 1 ? "s " : " ",
                            Listed(broken), " cannot run");
}

std::string PortAsJson(const ModelFile::Port& port) {
  const TensorSpec& spec = port.spec;
  const auto size = [](int64_t n) {
    return n == kUnknown ? "null" : absl::StrCat(n);
  };
  return json::Object(
      {{"name", json::String(port.name)},
       {"dtype", spec.dtype == DType::kInvalid
                     ? "null"
                     : json::String(NameOf(spec.dtype))},
       {"shape", spec.shape.has_rank() ? json::Array(spec.shape.dims(), size)
                                       : "null"}});
}

std::string EntryAsJson(const ModelFile::Entry& entry) {
  return json::Object(
      {{"signature",
        entry.signature.empty() ? "null" : json::String(entry.signature)},
       {"inputs", json::Array(entry.inputs, PortAsJson)},
       {"outputs", json::Array(entry.outputs, PortAsJson)},
       {"unsupported", Strings(entry.lacks)},
       {"error",
        entry.status.ok() ? "null" : json::String(entry.status.message())}});
}

std::string AsJson(const Summary& summary) {
  json::Members counts;
  std::vector<std::string> unknown;
  for (const ModelFile::OpCount& each : summary.ops) {
    counts.emplace_back(each.op, absl::StrCat(each.count));
    if (IsLacking(each, summary)) unknown.push_back(each.op);
  }
  return json::Object({{"format", json::String(summary.format)},
                       {"tags", Strings(summary.tags)},
                       {"other_tags", json::Array(summary.other_tags, Strings)},
                       {"functions", json::Array(summary.entries, EntryAsJson)},
                       {"ops", json::Object(counts)},
                       {"unsupported_ops", Strings(unknown)}});
}

void PrintEntry(const ModelFile::Entry& entry, std::ostream& out) {
  out << "\n";
  if (!entry.signature.empty()) {
    out << "Signature " << Printable(entry.signature) << "\n";
  }
  for (const auto* ports : {&entry.inputs, &entry.outputs}) {
    for (const ModelFile::Port& port : *ports) {
      out << (ports == &entry.inputs ? "  input   " : "  output  ")
          << Printable(port.name);
      if (port.spec.dtype != DType::kInvalid)
        out << "  " << port.spec.ToString();
      out << "\n";
    }
  }
  for (const std::string& lack : entry.lacks) {
    out << "  unsupported: " << lack << "\n";
  }
  if (!entry.status.ok() && entry.lacks.empty()) {
    out << "  error: " << entry.status.message() << "\n";
  }
}

void Print(Summary summary, std::ostream& out) {
  out << summary.format << "\n";
  if (!summary.tags.empty()) {
    out << "Tags: " << Printable(absl::StrJoin(summary.tags, ",")) << "\n";
  }
  for (const std::vector<std::string>& tags : summary.other_tags) {
    out << "Also, with --tags: " << Printable(absl::StrJoin(tags, ",")) << "\n";
  }
  for (const ModelFile::Entry& entry : summary.entries) PrintEntry(entry, out);
  if (summary.entries.empty()) out << "\nIt has no signatures.\n";
  out << "\nOps in the whole file\n";
  std::ranges::stable_sort(summary.ops, std::greater(),
                           &ModelFile::OpCount::count);
  for (const ModelFile::OpCount& each : summary.ops) {
    out << absl::StrFormat("%7d  %s%s\n", each.count, each.op,
                           IsLacking(each, summary) ? "  (not supported)" : "");
  }
}

}  // namespace

absl::Status Inspect(const Options& options, std::ostream& out) {
  TFN_ASSIGN_OR_RETURN(const std::unique_ptr<ModelFile> model,
                       OpenModel(options));
  if (options.dot) {
    TFN_ASSIGN_OR_RETURN(const LoadedGraph graph,
                         model->Build(UnlessEmpty(options.inputs),
                                      UnlessEmpty(options.outputs)));
    out << Draw(graph.function->graph(), graph.outputs).dot;
    return absl::OkStatus();
  }
  Summary summary = model->Summarize(UnlessEmpty(options.inputs),
                                     UnlessEmpty(options.outputs));
  absl::Status verdict = options.check ? Check(summary) : absl::OkStatus();
  if (options.json) {
    out << AsJson(summary) << "\n";
  } else {
    Print(std::move(summary), out);
  }
  return verdict;
}

}  // namespace tfn::cli
