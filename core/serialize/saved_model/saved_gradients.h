// A tf.custom_gradient in a SavedModel is an IdentityN node of its results and
// arguments, which names a function from the gradients of all its outputs to
// those of its inputs.

#ifndef CORE_SERIALIZE_SAVED_MODEL_SAVED_GRADIENTS_H_
#define CORE_SERIALIZE_SAVED_MODEL_SAVED_GRADIENTS_H_

#include "absl/container/flat_hash_map.h"
#include "core/serialize/export/graph_writer.h"
#include "core/serialize/saved_model/model_contents.h"

namespace tfn {

// Registers those gradients with the importer. Each such node gets the tensors
// that its function uses as more inputs, so this comes before any function is
// built. `graph` is that of the file.
void BindSavedGradients(const ModelSource& source, const ObjectGraph& graph);

// Adds the trace of the function, and an object for each tensor that it uses.
// `numbers` has the object of each variable, by its identity.
void WriteSavedGradient(const WrittenGradient& gradient,
                        const absl::flat_hash_map<const void*, int>& numbers,
                        wire::SavedObjectGraph& proto);

}  // namespace tfn

#endif  // CORE_SERIALIZE_SAVED_MODEL_SAVED_GRADIENTS_H_
