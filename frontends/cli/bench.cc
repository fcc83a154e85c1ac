// `tracefn bench`.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <ostream>
#include <system_error>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "core/files/file.h"
#include "core/runtime/devices.h"
#include "core/runtime/inspect/json.h"
#include "core/runtime/inspect/profile_report.h"
#include "core/runtime/inspect/profiler.h"
#include "core/runtime/inspect/text.h"
#include "core/runtime/runner/device_scope.h"
#include "core/tensor/memory_limit.h"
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
                                           MediaOptions& media,
                                           ModelFile& model) {
  const ModelFile::Names outputs = UnlessEmpty(options.outputs);
  TFN_ASSIGN_OR_RETURN(std::vector<Feed> feeds,
                       FeedsOf(options, media, model, outputs));
  // If it has none of its own, building it will say so.
  for (const std::string& name :
       model.Inputs(outputs).value_or(std::vector<std::string>())) {
    FeedFor(name, feeds);
  }
  return feeds;
}

struct Stage {
  std::string_view name;
  double seconds;
  size_t most_calls;
  int callers = 1;
};

// Has each of the stage's callers call again and again, and gives the time of
// each call. This thread is one of them.
absl::StatusOr<std::vector<double>> Repeat(
    absl::FunctionRef<absl::StatusOr<double>()> time_call, const Stage& stage,
    ProgressLine& progress) {
  struct Caller {
    std::vector<double> calls;
    absl::Status status;
  };
  std::vector<Caller> callers(stage.callers);
  const size_t most_each = stage.most_calls / stage.callers;
  std::atomic<bool> is_over = false;
  progress.Begin(stage.name);
  const Clock::time_point start = Clock::now();
  const auto repeat = [&](bool shows_progress) {
    // On this thread's stack, so that callers write no shared cache line.
    Caller caller;
    do {
      const absl::StatusOr<double> time = time_call();
      caller.status = time.status();
      if (!time.ok()) break;
      caller.calls.push_back(*time);
      const double share =
          std::max(SecondsSince(start) / std::max(stage.seconds, 1e-12),
                   static_cast<double>(caller.calls.size()) /
                       static_cast<double>(most_each));
      if (share >= 1) break;
      if (!shows_progress) continue;
      progress.Update(share, [&] {
        return absl::StrCat(caller.calls.size() * stage.callers,
                            " calls, the last ", DurationText(*time));
      });
    } while (!is_over);
    is_over = true;
    return caller;
  };
  {
    std::vector<std::jthread> others;
    try {
      for (int i = 1; i < stage.callers; ++i) {
        others.emplace_back([&, i, device = ScopedDevice()] {
          const DeviceScope scope(device);
          callers[i] = repeat(/*shows_progress=*/false);
        });
      }
    } catch (const std::system_error& error) {
      is_over = true;
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot start the callers: ", error.what()));
    }
    callers[0] = repeat(/*shows_progress=*/true);
  }
  std::vector<double> calls = std::move(callers[0].calls);
  TFN_RETURN_IF_ERROR(callers[0].status);
  for (const Caller& caller : absl::MakeSpan(callers).subspan(1)) {
    TFN_RETURN_IF_ERROR(caller.status);
    calls.insert(calls.end(), caller.calls.begin(), caller.calls.end());
  }
  return calls;
}

// The most that has been resident. getrusage would count the parent's as well.
int64_t PeakMemoryBytes() {
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

struct Timings {
  // The least time within which that share of the calls ended.
  double Percentile(size_t percent) const {
    return calls[std::max<size_t>((calls.size() * percent + 99) / 100, 1) - 1];
  }

  double load = 0;
  double first_call = 0;
  double steady = 0;          // Of all the calls below, from start to end.
  std::vector<double> calls;  // In rising order.
};

// The same figures as text and as JSON.
class Report {
 public:
  void Add(std::string_view label, std::string_view text, std::string_view key,
           std::string value) {
    AddLine(label, text);
    members_.emplace_back(key, std::move(value));
  }
  void AddCount(std::string_view name, int64_t count) {
    Add(name, absl::StrCat(count), name, absl::StrCat(count));
  }
  void AddTime(std::string_view label, std::string_view key, double seconds) {
    Add(label, DurationText(seconds), key, absl::StrCat(seconds));
  }
  void AddInputs(const std::vector<Feed>& feeds, const LoadedGraph& graph,
                 ValueSpan arguments) {
    std::vector<std::string> inputs;
    for (size_t i = 0; i < feeds.size(); ++i) {
      const TensorSpec spec = arguments[i].spec();
      const bool is_made_up = feeds[i].pieces.empty();
      AddLine("input",
              absl::StrCat(Printable(graph.inputs[i]), " ", spec.ToString(),
                           is_made_up ? ", made up" : ""));
      inputs.push_back(
          json::Object({{"name", json::String(graph.inputs[i])},
                        {"dtype", json::String(NameOf(spec.dtype))},
                        {"shape", ListText(spec.shape.dims())},
                        {"made_up", is_made_up ? "true" : "false"}}));
    }
    members_.emplace_back("inputs", json::Array(inputs, std::identity()));
  }
  void AddTimings(const Timings& timings) {
    AddCount("calls", std::ssize(timings.calls));
    AddTime("load", "load_seconds", timings.load);
    AddTime("first call", "first_call_seconds", timings.first_call);
    AddTime("fastest", "fastest_seconds", timings.Percentile(0));
    AddTime("median", "median_seconds", timings.Percentile(50));
    AddTime("90th percentile", "p90_seconds", timings.Percentile(90));
    AddTime("99th percentile", "p99_seconds", timings.Percentile(99));
    const double rate =
        static_cast<double>(timings.calls.size()) / timings.steady;
    Add("throughput", absl::StrFormat("%.*f calls/s", rate < 100 ? 2 : 0, rate),
        "calls_per_second", absl::StrCat(rate));
  }

  std::string Text(bool as_json) const {
    return as_json ? json::Object(members_) + "\n" : text_;
  }

 private:
  void AddLine(std::string_view label, std::string_view text) {
    absl::StrAppendFormat(&text_, "%-16s %s\n", label, text);
  }

  json::Members members_;
  std::string text_;
};

}  // namespace

absl::Status Bench(const Options& options, std::ostream& out) {
  TFN_ASSIGN_OR_RETURN(const Device* const device, ChooseDevice(options));
  const DeviceScope scope(device);
  TFN_RETURN_IF_ERROR(CheckSparesModel(options, options.destination));
  TFN_ASSIGN_OR_RETURN(MediaOptions media, MediaOptionsOf(options));
  ProgressLine progress;
  progress.Begin("loading");
  Timings timings;
  Clock::time_point start = Clock::now();
  TFN_ASSIGN_OR_RETURN(const std::unique_ptr<ModelFile> model,
                       OpenModel(options));
  timings.load = SecondsSince(start);
  progress.Clear();  // Reading inputs may leave notes.
  TFN_ASSIGN_OR_RETURN(const std::vector<Feed> feeds,
                       AllFeeds(options, media, *model));
  progress.Begin("loading");
  start = Clock::now();
  TFN_ASSIGN_OR_RETURN(
      const LoadedGraph graph,
      model->Build(NamesOf(feeds), UnlessEmpty(options.outputs)));
  timings.load += SecondsSince(start);
  progress.Clear();
  TFN_ASSIGN_OR_RETURN(const Values arguments, ArgumentsOf(feeds, graph));

  const auto time_call = [&]() -> absl::StatusOr<double> {
    const Clock::time_point called = Clock::now();
    try {
      TFN_RETURN_IF_ERROR(Evaluate(graph, arguments).status());
    } catch (const std::bad_alloc&) {  // It must not end a caller's thread.
      return OutOfMemory();
    }
    return SecondsSince(called);
  };
  std::unique_ptr<Profiler> profiler;
  if (options.profile || !options.destination.empty()) {
    TFN_ASSIGN_OR_RETURN(profiler, Profiler::Start({}));
  }
  progress.Begin("first call");
  const absl::StatusOr<double> first_call = time_call();
  if (!first_call.ok()) {
    const bool is_made_up = std::ranges::any_of(
        feeds, [](const Feed& feed) { return feed.pieces.empty(); });
    return is_made_up ? Prefixed(
                            "on made-up inputs, which --input or --shape "
                            "replaces",
                            first_call.status())
                      : first_call.status();
  }
  timings.first_call = *first_call;
  Profile profile;
  if (profiler != nullptr) {
    const Stage stage = {"profiling", options.seconds, kMostProfiledCalls};
    TFN_RETURN_IF_ERROR(Repeat(time_call, stage, progress).status());
    profiler->Stop();
    profile = profiler->Snapshot();
  }
  if (!options.destination.empty()) {
    TFN_RETURN_IF_ERROR(
        WriteFileAtomically(options.destination, ProfileTimeline(profile)));
  }
  const Stage stage = {"timing", options.seconds, kMostCalls, options.callers};
  start = Clock::now();
  TFN_ASSIGN_OR_RETURN(timings.calls, Repeat(time_call, stage, progress));
  timings.steady = SecondsSince(start);
  progress.Clear();
  std::ranges::sort(timings.calls);

  TFN_ASSIGN_OR_RETURN(const int threads, ThreadCount());
  Report report;
  report.Add("device", device->name(), "device", json::String(device->name()));
  report.AddCount("threads", threads);
  report.AddCount("callers", options.callers);
  report.AddInputs(feeds, graph, arguments);
  report.AddTimings(timings);
  const int64_t peak = PeakMemoryBytes();
  report.Add("peak memory", absl::StrFormat("%.1f MiB", peak / 0x1p20),
             "peak_memory_bytes", absl::StrCat(peak));
  out << report.Text(options.json);
  if (options.profile) out << "\n" << ProfileTable(profile);
  return absl::OkStatus();
}

}  // namespace tfn::cli
