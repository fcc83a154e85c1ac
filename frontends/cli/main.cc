// The `tracefn` command.

#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "core/version.h"
#include "frontends/cli/commands.h"

namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;
constexpr int kMostThreads = 1024;

// A flag that may be repeated, and takes one value each time.
void AddList(CLI::App& command, const char* flag, const char* value,
             std::vector<std::string>& values, const char* help) {
  command.add_option(flag, values, help)
      ->option_text(value)
      ->allow_extra_args(false);
}

using Options = tfn::cli::Options;

CLI::App& AddModelCommand(CLI::App& app, const char* name, const char* help,
                          Options& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  command
      .add_option("MODEL", options.model,
                  "A GraphDef, binary or text, or a SavedModel")
      ->required();
  command
      .add_option("--signature", options.signature,
                  "That of a SavedModel, if not serving_default")
      ->option_text("NAME");
  command.add_option("--tags", options.tags, "Those of a SavedModel's graph")
      ->option_text("TAG,TAG")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--timeout", options.timeout, "Fail if it takes longer")
      ->option_text("SECONDS")
      ->check(CLI::PositiveNumber);
  AddList(command, "--limit", "NAME=NUMBER", options.limits,
          "Change a limit on what is read, such as max_nodes");
  return command;
}

void AddPlugins(CLI::App& command, Options& options) {
  AddList(command, "--plugin", "FILE", options.plugins, "Load this plugin");
}

void AddFeedsAndDevice(CLI::App& command, Options& options) {
  AddList(command, "-i,--input", "[NAME=]VALUE", options.inputs,
          "Feed an array (FILE.npy, FILE.npz, FILE.npz[ARRAY]), a .csv, .json "
          "or .txt file, an image, a WAV file, or a value like 1,2 or text");
  command.add_option("VALUE", options.values, "More inputs, without -i");
  AddList(command, "--shape", "NAME=SIZE,SIZE", options.shapes,
          "The shape of an input, where the model leaves it open");
  command
      .add_option("--pixels", options.pixels,
                  "The numbers for black and white in images, such as 0,1")
      ->option_text("BLACK,WHITE");
  command.add_flag("--resize", options.resize,
                   "Scale images, and cut or pad sounds, to the input's size");
  command
      .add_option("--threads", options.threads,
                  "Compute on so many; by default, one for each core")
      ->option_text("COUNT")
      ->check(CLI::Range(1, kMostThreads));
  command.add_option("--device", options.device, "Run there, not on /CPU:0")
      ->option_text("NAME");
  AddPlugins(command, options);
}

void AddInputNames(CLI::App& command, Options& options) {
  AddList(command, "-i,--input", "NAME", options.inputs,
          "Start at this tensor, not at the model's own inputs");
}

void AddOutputNames(CLI::App& command, Options& options) {
  AddList(command, "-o,--output", "NAME", options.outputs,
          "End at this tensor, not at the model's own outputs");
}

using tfn::cli::Action;

std::map<const CLI::App*, Action> AddCommands(CLI::App& app, Options& options) {
  CLI::App& run = AddModelCommand(app, "run", "Run a model once", options);
  AddFeedsAndDevice(run, options);
  AddList(run, "-o,--output", "NAME, NAME=FILE or FILE", options.outputs,
          "Print a tensor, or save it as .npy, .npz, .csv, .tsv, .json, .txt, "
          ".png, .jpg or .wav; by default, the model's own outputs");
  run.add_option("--save", options.destination,
                 "Save the outputs together, and do not print them")
      ->option_text("FILE");
  run.add_option("--rate", options.sample_rate,
                 "That of a saved sound, if not that of an input")
      ->option_text("HZ")
      ->check(CLI::PositiveNumber);
  run.add_flag("--explain", options.explain, "Show what ran where, and why");
  run.add_flag("--json", options.json, "Print the outputs in full, as JSON")
      ->excludes("--explain");

  CLI::App& inspect = AddModelCommand(
      app, "inspect", "Show a model's inputs, outputs and ops", options);
  AddInputNames(inspect, options);
  AddOutputNames(inspect, options);
  inspect.add_flag("--json", options.json, "Write JSON");
  inspect.add_flag("--check", options.check, "Fail if a signature cannot run");
  inspect.add_flag("--dot", options.dot, "Draw the graph, for Graphviz")
      ->excludes("--json");

  CLI::App& bench = AddModelCommand(
      app, "bench", "Time a model, on made-up inputs if need be", options);
  AddFeedsAndDevice(bench, options);
  AddOutputNames(bench, options);
  bench
      .add_option("--callers", options.callers,
                  "Call from so many threads at once (1)")
      ->option_text("COUNT")
      ->check(CLI::Range(1, kMostThreads));
  bench.add_option("--seconds", options.seconds, "Time calls for so long (2)")
      ->option_text("NUMBER")
      ->check(CLI::NonNegativeNumber);
  bench.add_flag("--json", options.json, "Write JSON");
  bench.add_flag("--profile", options.profile, "Show where the time goes")
      ->excludes("--json");
  bench
      .add_option("--trace", options.destination,
                  "Save a timeline for Perfetto")
      ->option_text("FILE.json");

  CLI::App& freeze = AddModelCommand(
      app, "freeze", "Write a GraphDef with the variables as constants",
      options);
  freeze.add_option("GRAPH", options.destination, "Text if it ends in .pbtxt")
      ->required();
  AddInputNames(freeze, options);
  AddOutputNames(freeze, options);

  CLI::App& devices = *app.add_subcommand("devices", "List the devices");
  AddPlugins(devices, options);
  return {{&run, tfn::cli::Run},
          {&inspect, tfn::cli::Inspect},
          {&bench, tfn::cli::Bench},
          {&freeze, tfn::cli::Freeze},
          {&devices, tfn::cli::Devices}};
}

// CLI11 reads a value in brackets as a list of values, and `[[11]]` as `[1]`.
// So it sees each with a last character that no argument can hold.
void ParseVerbatim(CLI::App& app, int argc, char** argv) {
  const auto unmark = [](std::string value) {
    std::erase(value, '\0');
    return value;
  };
  for (CLI::App* command : app.get_subcommands({})) {
    for (CLI::Option* option : command->get_options())
      option->transform(unmark);
  }
  std::vector<std::string> last_first;
  for (int i = argc - 1; i > 0; --i) {
    std::string& argument = last_first.emplace_back(argv[i]);
    if (argument.ends_with(']')) argument += '\0';
  }
  app.parse(last_first);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Runs TensorFlow models without TensorFlow.", "tracefn");
  app.set_version_flag("--version", std::string("tracefn ") + tfn::Version());
  app.require_subcommand(0, 1);
  Options options;
  const std::map<const CLI::App*, Action> actions = AddCommands(app, options);
  try {
    ParseVerbatim(app, argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kUsageError;
  }

  absl::Status status = tfn::cli::Perform(actions.at(app.get_subcommands()[0]),
                                          options, std::cout);
  if (!std::cout.flush()) {
    status.Update(absl::DataLossError("cannot write to standard output"));
  }
  if (status.ok()) return 0;
  std::cerr << "tracefn: " << status.message() << "\n";
  return kFailure;
}
