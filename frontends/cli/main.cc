// The `tracefn` command.

#include <iostream>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "frontends/cli/commands.h"

namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

// A flag that may be repeated, and takes one value each time.
void AddList(CLI::App& command, const char* flag, const char* value,
             std::vector<std::string>& values, const char* help) {
  command.add_option(flag, values, help)
      ->option_text(value)
      ->allow_extra_args(false);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Runs TensorFlow graphs without TensorFlow.", "tracefn");
  app.set_version_flag("--version", "tracefn " TRACEFN_VERSION);
  app.require_subcommand(0, 1);

  tfn::cli::RunOptions options;
  CLI::App& run = *app.add_subcommand("run", "Run a model once");
  run.add_option("MODEL", options.model, "A GraphDef, binary or text")
      ->required();
  AddList(run, "-i,--input", "NAME=FILE.npy", options.inputs,
          "Feed a tensor; repeat for each input");
  AddList(run, "-o,--output", "NAME[=FILE.npy]", options.outputs,
          "Print or save a tensor; by default, print the model's results");
  run.add_option("--device", options.device, "Run there, not on /CPU:0")
      ->option_text("NAME");
  run.add_flag("--explain", options.explain, "Show what ran where, and why");
  CLI::App& devices = *app.add_subcommand("devices", "List the devices");
  for (CLI::App* command : {&run, &devices}) {
    AddList(*command, "--plugin", "FILE", options.plugins, "Load this plugin");
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (!run.parsed() && !devices.parsed()) {
    std::cerr << app.help();
    return kUsageError;
  }

  absl::Status status = run.parsed()
                            ? tfn::cli::Run(options, std::cout)
                            : tfn::cli::Devices(options.plugins, std::cout);
  if (!std::cout.flush()) {
    status.Update(absl::DataLossError("cannot write to standard output"));
  }
  if (status.ok()) return 0;
  std::cerr << "tracefn: " << status.message() << "\n";
  return kFailure;
}
