// The source location of a loaded function's nodes. It is not the line of the
// call that builds the function, since a later call may be the one that fails.

#ifndef CORE_SERIALIZE_IMPORT_LOADED_SOURCE_H_
#define CORE_SERIALIZE_IMPORT_LOADED_SOURCE_H_

#include <string_view>

#include "absl/status/status.h"
#include "core/tensor/origin.h"

namespace tfn {

// Reads "in the loaded `function`". It is unknown in a program that has no
// source lines at all, such as the command.
SourceLine SourceOfLoaded(std::string_view function);

// Prefixes an error from such a node with the user's current line. Returns any
// other error unchanged.
absl::Status WithLineOfCall(const absl::Status& status);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_LOADED_SOURCE_H_
