// `tracefn bench`.

#include <algorithm>
#include <chrono>
#include <ostream>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "core/runtime/inspect/json.h"
#include "core/runtime/inspect/profile_report.h"
#include "core/runtime/inspect/profiler.h"
#include "core/runtime/inspect/text.h"
#include "core/runtime/runner/device_scope.h"
#include "core/serialize/files/file.h"
#include "frontends/cli/progress.h"
#include "frontends/cli/setup.h"

namespace tfn::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Enough for steady percentiles, and little enough to keep.
constexpr size_t kMostCalls = 1'000'000;
// Enough for steady sums, and few enough for a viewer.
constexpr size_t kMostProfiledCalls = 1000;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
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

// Calls for about so many `seconds`, and gives the time of each call.
absl::StatusOr<std::vector<double>> Repeat(
    absl::FunctionRef<absl::StatusOr<double>()> time_call, double seconds,
    size_t most_calls, std::string_view doing, ProgressLine& progress) {
  const Clock::time_point start = Clock::now();
  std::vector<double> calls;
  progress.Begin(doing);
  while (true) {
    TFN_ASSIGN_OR_RETURN(calls.emplace_back(), time_call());
    const double elapsed = SecondsSince(start);
    if (elapsed >= seconds || calls.size() == most_calls) return calls;
    const double share_of_calls =
        static_cast<double>(calls.size()) / static_cast<double>(most_calls);
    progress.Update(std::max(elapsed / seconds, share_of_calls), [&] {
      return absl::StrCat(calls.size(), " calls, the last ",
                          DurationText(calls.back()));
    });
  }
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
                          DurationText(row.seconds));
  }
  out << (as_json ? json::Object(members) + "\n" : text);
}

}  // namespace

absl::Status Bench(const Options& options, std::ostream& out) {
  TFN_ASSIGN_OR_RETURN(const Device* const device, ChooseDevice(options));
  const DeviceScope scope(device);
  TFN_RETURN_IF_ERROR(CheckSparesModel(options, options.destination));
  ProgressLine progress;
  progress.Begin("loading");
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
  std::unique_ptr<Profiler> profiler;
  if (options.profile || !options.destination.empty()) {
    TFN_ASSIGN_OR_RETURN(profiler, Profiler::Start({}));
  }
  progress.Begin("first call");
  TFN_ASSIGN_OR_RETURN(timings.first_call, time_call());
  Profile profile;
  if (profiler != nullptr) {
    TFN_RETURN_IF_ERROR(Repeat(time_call, options.seconds, kMostProfiledCalls,
                               "profiling", progress)
                            .status());
    profiler->Stop();
    profile = profiler->Snapshot();
  }
  if (!options.destination.empty()) {
    TFN_RETURN_IF_ERROR(
        WriteFileAtomically(options.destination, ProfileTimeline(profile)));
  }
  TFN_ASSIGN_OR_RETURN(timings.calls, Repeat(time_call, options.seconds,
                                             kMostCalls, "timing", progress));
  progress.Clear();
  std::ranges::sort(timings.calls);
  Print(timings, *device, options.json, out);
  if (options.profile) out << "\n" << ProfileTable(profile);
  return absl::OkStatus();
}

}  // namespace tfn::cli
