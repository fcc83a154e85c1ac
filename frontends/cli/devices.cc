// `tracefn devices`.

#include "core/runtime/devices.h"

#include <ostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "frontends/cli/setup.h"

namespace tfn::cli {

absl::Status Devices(const Options& options, std::ostream& out) {
  TFN_RETURN_IF_ERROR(LoadPlugins(options));
  std::vector<absl::Status> problems;
  for (const Device* device : ListDevices(&problems)) {
    out << absl::StrFormat("%-20s %s\n", device->name(), device->description());
    for (const Figure& figure : device->Figures()) {
      if (figure.is_counter) continue;
      out << absl::StrFormat("    %-32s %d\n", figure.name, figure.value);
    }
  }
  // A plugin that finds no hardware on this machine is not at fault.
  for (const absl::Status& problem : problems) {
    if (absl::IsUnavailable(problem))
      out << "note: " << problem.message() << "\n";
  }
  std::erase_if(problems, absl::IsUnavailable);
  if (problems.empty()) return absl::OkStatus();
  return FailedPrecondition(absl::StrJoin(
      problems, "\n", [](std::string* text, const absl::Status& problem) {
        absl::StrAppend(text, problem.message());
      }));
}

}  // namespace tfn::cli
