// Brings functions into the form in which a SavedModel holds them.

#ifndef CORE_SERIALIZE_SAVED_MODEL_SAVED_TRACES_H_
#define CORE_SERIALIZE_SAVED_MODEL_SAVED_TRACES_H_

#include "absl/status/status.h"
#include "core/serialize/saved_model/saved_model.h"

namespace tfn {

// Has the function take its arguments in the order of their nest's leaves.
absl::Status Canonicalize(SavedTrace& trace);

// Adds a function from keywords to a dict, as a child of the object `map`.
absl::Status AddSignature(const NamedSignature& signature, int map,
                          ObjectGraph& graph);

}  // namespace tfn

#endif  // CORE_SERIALIZE_SAVED_MODEL_SAVED_TRACES_H_
