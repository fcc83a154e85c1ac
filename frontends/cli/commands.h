// What the subcommands of `tracefn` do, apart from reading their arguments.

#ifndef FRONTENDS_CLI_COMMANDS_H_
#define FRONTENDS_CLI_COMMANDS_H_

#include <iosfwd>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace tfn::cli {

struct RunOptions {
  std::string model;
  std::vector<std::string> inputs;   // "NAME=FILE.npy".
  std::vector<std::string> outputs;  // "NAME", or "NAME=FILE.npy" to save it.
  std::vector<std::string> plugins;
  std::string device;  // Empty for the default.
  bool explain = false;
};

absl::Status Run(const RunOptions& options, std::ostream& out);

// Fails, once it has listed the rest, if a plugin could not be loaded.
absl::Status Devices(const std::vector<std::string>& plugins,
                     std::ostream& out);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_COMMANDS_H_
