// A tf.custom_gradient in a SavedModel is an IdentityN node of its results and
// arguments, which names a function from the gradients of all its outputs to
// those of its inputs.

#ifndef CORE_SERIALIZE_SAVED_MODEL_SAVED_GRADIENTS_H_
#define CORE_SERIALIZE_SAVED_MODEL_SAVED_GRADIENTS_H_

#include "core/serialize/saved_model/model_contents.h"

namespace tfn {

// Tells the importer of them. Each such node gets the tensors that its function
// uses as more inputs, so this comes before any function is built. `graph` is
// that of the file.
void BindSavedGradients(const ModelSource& source, const ObjectGraph& graph);

}  // namespace tfn

#endif  // CORE_SERIALIZE_SAVED_MODEL_SAVED_GRADIENTS_H_
