// Where the nodes of a loaded function come from. They have no line of the
// user's: the call that happens to build the function is not the one that will
// fail.

#ifndef CORE_SERIALIZE_IMPORT_LOADED_SOURCE_H_
#define CORE_SERIALIZE_IMPORT_LOADED_SOURCE_H_

#include <string_view>

#include "absl/status/status.h"
#include "core/tensor/origin.h"

namespace tfn {

// Reads "in the loaded `function`". It is unknown in a program that has no
// source lines at all, such as the command.
SourceLine SourceOfLoaded(std::string_view function);

// An error of such a node after the user's present line, and any other as it
// is.
absl::Status WithLineOfCall(const absl::Status& status);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_LOADED_SOURCE_H_
