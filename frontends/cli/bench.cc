// `tracefn bench`.

#include <algorithm>
#include <chrono>
#include <ostream>

#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "core/runtime/runner/call_context.h"
#include "frontends/cli/json.h"
#include "frontends/cli/setup.h"

namespace tfn::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Enough for steady percentiles, and little enough to keep.
constexpr size_t kMostCalls = 1'000'000;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::string Duration(double seconds) {
  if (seconds >= 1) return absl::StrFormat("%.2f s", seconds);
  if (seconds >= 1e-3) return absl::StrFormat("%.2f ms", seconds * 1e3);
  return absl::StrFormat("%.2f µs", seconds * 1e6);
}

// Those that were given, and made-up ones for the rest of the model's inputs.
absl::StatusOr<std::vector<Feed>> AllFeeds(const Options& options,
                                           ModelFile& model) {
  const ModelFile::Names outputs = UnlessEmpty(options.outputs);
  TFN_ASSIGN_OR_RETURN(std::vector<Feed> feeds,
                       FeedsOf(options, model, outputs));
  for (const std::string& argument : options.shapes) {
    TFN_ASSIGN_OR_RETURN(feeds.emplace_back(), MadeUpFeed(argument));
  }
  // If it has none of its own, building it will say so.
  for (const std::string& name :
       model.Inputs(outputs).value_or(std::vector<std::string>())) {
    const auto names_it = [&](const Feed& feed) {
      return absl::StripSuffix(feed.name, ":0") == name;
    };
    if (std::ranges::none_of(feeds, names_it)) feeds.push_back({name});
  }
  return feeds;
}

struct Timings {
  double Percentile(size_t percent) const {
    return calls[(calls.size() - 1) * percent / 100];
  }

  double load = 0;
  double first_call = 0;
  std::vector<double> calls;  // In rising order.
};

void Print(const Timings& timings, const Device& device, bool as_json,
           std::ostream& out) {
  const struct {
    std::string_view label;
    std::string_view key;
    double seconds;
  } rows[] = {
      {"load", "load_seconds", timings.load},
      {"first call", "first_call_seconds", timings.first_call},
      {"fastest", "fastest_seconds", timings.Percentile(0)},
      {"median", "median_seconds", timings.Percentile(50)},
      {"90th percentile", "p90_seconds", timings.Percentile(90)},
  };
  json::Members members = {{"device", json::String(device.name())},
                           {"calls", absl::StrCat(timings.calls.size())}};
  std::string text =
      absl::StrFormat("%-16s %s\n%-16s %d\n", "device", device.name(), "calls",
                      timings.calls.size());
  for (const auto& row : rows) {
    members.emplace_back(row.key, absl::StrCat(row.seconds));
    absl::StrAppendFormat(&text, "%-16s %s\n", row.label,
                          Duration(row.seconds));
  }
  out << (as_json ? json::Object(members) + "\n" : text);
}

}  // namespace

absl::Status Bench(const Options& options, std::ostream& out) {
  TFN_ASSIGN_OR_RETURN(const Device* const device, ChooseDevice(options));
  const DeviceScope scope(device);
  Timings timings;
  Clock::time_point start = Clock::now();
  TFN_ASSIGN_OR_RETURN(const std::unique_ptr<ModelFile> model,
                       OpenModel(options));
  timings.load = SecondsSince(start);
  TFN_ASSIGN_OR_RETURN(const std::vector<Feed> feeds,
                       AllFeeds(options, *model));
  start = Clock::now();
  TFN_ASSIGN_OR_RETURN(
      const LoadedGraph graph,
      model->Build(NamesOf(feeds), UnlessEmpty(options.outputs)));
  timings.load += SecondsSince(start);
  TFN_ASSIGN_OR_RETURN(const Values arguments, ArgumentsOf(feeds, graph));

  const auto time_call = [&]() -> absl::StatusOr<double> {
    const Clock::time_point called = Clock::now();
    TFN_RETURN_IF_ERROR(Evaluate(graph, arguments).status());
    return SecondsSince(called);
  };
  TFN_ASSIGN_OR_RETURN(timings.first_call, time_call());
  start = Clock::now();
  do {
    TFN_ASSIGN_OR_RETURN(timings.calls.emplace_back(), time_call());
  } while (SecondsSince(start) < options.seconds &&
           timings.calls.size() < kMostCalls);
  std::ranges::sort(timings.calls);
  Print(timings, *device, options.json, out);
  return absl::OkStatus();
}

}  // namespace tfn::cli
