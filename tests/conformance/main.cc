// The conformance suite as a command.

#include <cstdio>
#include <optional>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "core/runtime/devices.h"
#include "tests/conformance/suite.h"

namespace {

constexpr std::string_view kUsage =
    R"(Usage: conformance --plugin=PATH [OPTION...]
Compares each device of a tracefn plugin with the reference kernels.

  --require_float32  fail if the plugin refuses work on float32
  --strict           fail if work on an array of any floats falls back
  --large            run the cases of over ten million elements instead
  --sample=N[:K]     run only part K, from 0, of N parts of the cases
  --device=N         check only this device of the plugin, from 0
  --filter=TEXT      run only the cases with TEXT in their names, and show
                     the program and inputs of each that fails
  --verbose          name each case before it runs
)";

bool ReadSample(std::string_view text, tfn::conformance::Options& options) {
  if (!absl::ConsumePrefix(&text, "--sample=")) return false;
  const size_t colon = text.find(':');
  return absl::SimpleAtoi(text.substr(0, colon), &options.sample) &&
         (colon == std::string_view::npos ||
          absl::SimpleAtoi(text.substr(colon + 1), &options.offset)) &&
         options.offset < options.sample;
}

bool ReadDevice(std::string_view text, std::optional<size_t>& index) {
  return absl::ConsumePrefix(&text, "--device=") &&
         absl::SimpleAtoi(text, &index.emplace());
}

}  // namespace

int main(int argc, char** argv) {
  std::string_view plugin;
  std::optional<size_t> only;
  tfn::conformance::Options options;
  for (std::string_view argument : absl::MakeSpan(argv, argc).subspan(1)) {
    if (absl::ConsumePrefix(&argument, "--plugin=")) {
      plugin = argument;
    } else if (absl::ConsumePrefix(&argument, "--filter=")) {
      options.filter = argument;
    } else if (argument == "--require_float32") {
      options.require_float32 = true;
    } else if (argument == "--strict") {
      options.strict = true;
    } else if (argument == "--large") {
      options.families = {tfn::conformance::LargeCases};
    } else if (ReadSample(argument, options) || ReadDevice(argument, only)) {
      continue;
    } else if (argument == "--verbose") {
      options.verbose = true;
    } else if (argument == "--help") {
      absl::PrintF("%s", kUsage);
      return 0;
    } else {
      absl::FPrintF(stderr, "bad argument: %s\n%s", argument, kUsage);
      return 2;
    }
  }
  if (plugin.empty()) {
    absl::FPrintF(stderr, "%s", kUsage);
    return 2;
  }
  const auto devices = tfn::LoadPlugin(plugin);
  if (!devices.ok()) {
    absl::FPrintF(stderr, "%s\n", devices.status().message());
    return 1;
  }
  if (only && *only >= devices->size()) {
    absl::FPrintF(stderr, "the plugin has only %d devices\n", devices->size());
    return 2;
  }
  bool passed = true;
  for (const tfn::Device* device : *devices) {
    if (only && device != (*devices)[*only]) continue;
    const auto report = tfn::conformance::RunSuite(*device, options);
    absl::PrintF("%s (%s)\n%s", device->name(), device->description(),
                 report.claims);
    for (const std::string& failure : report.failures) {
      absl::PrintF("FAILED %s\n", failure);
    }
    absl::PrintF("%d failures\n", report.failures.size());
    passed &= report.failures.empty();
  }
  return passed ? 0 : 1;
}
