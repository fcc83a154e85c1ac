// What the subcommands of `tracefn` do, apart from reading their arguments.

#ifndef FRONTENDS_CLI_COMMANDS_H_
#define FRONTENDS_CLI_COMMANDS_H_

#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace tfn::cli {

// The flags of all subcommands. An empty one was not given.
struct Options {
  std::string model;
  std::string signature;
  std::vector<std::string> tags;
  std::vector<std::string> limits;
  std::vector<std::string> inputs;
  std::vector<std::string> values;  // Inputs that have no flag.
  std::vector<std::string> shapes;
  std::vector<std::string> outputs;
  std::string destination;
  std::vector<std::string> plugins;
  std::string device;
  std::string pixels;
  std::optional<int> sample_rate;
  std::optional<int> threads;
  int callers = 1;
  double seconds = 2;
  std::optional<double> timeout;  // Seconds.
  bool resize = false;
  bool explain = false;
  bool check = false;
  bool json = false;
  bool dot = false;
  bool profile = false;
};

using Action = absl::Status (*)(const Options&, std::ostream&);

// Runs one of the commands below, within its `timeout`.
absl::Status Perform(Action action, const Options& options, std::ostream& out);

absl::Status Run(const Options& options, std::ostream& out);
absl::Status Bench(const Options& options, std::ostream& out);
absl::Status Inspect(const Options& options, std::ostream& out);
absl::Status Freeze(const Options& options, std::ostream& out);
// Fails, once it has listed the rest, if a plugin could not be loaded.
absl::Status Devices(const Options& options, std::ostream& out);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_COMMANDS_H_
