// The formats of the files that hold inputs and outputs.

#ifndef FRONTENDS_CLI_VALUES_FILES_H_
#define FRONTENDS_CLI_VALUES_FILES_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/files/load_limits.h"
#include "frontends/cli/npz.h"
#include "frontends/cli/values/media.h"
#include "frontends/cli/values/source.h"

namespace tfn::cli {

// A name for it, under which what is not binary is JSON or text.
inline constexpr std::string_view kStandardInput = "-";

// Whether the extension is that of a format which ReadSources knows.
bool HasKnownExtension(std::string_view path);

// Text is told by its extension, and the rest by its content. A string input
// gets the bytes of any file that is no array and no text. `media` must outlive
// the result.
absl::StatusOr<Sources> ReadSources(std::string bytes, const Request& request,
                                    const LoadLimits& limits,
                                    MediaOptions& media);

// Fails unless the extension is one that SerializeFile writes.
absl::Status CheckWritable(std::string_view path);
// The bytes for `path`, which are NumPy's if it has no extension. With
// `has_names`, a format that can hold the names of arrays does.
absl::StatusOr<std::string> SerializeFile(std::string_view path,
                                          absl::Span<const NamedTensor> arrays,
                                          bool has_names,
                                          const MediaOptions& media);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_VALUES_FILES_H_
