// The graph of a TensorFlow 1 model as bytes, so that another process can prune
// it without the model's files.

#ifndef CORE_SERIALIZE_SAVED_MODEL_GRAPH_BYTES_H_
#define CORE_SERIALIZE_SAVED_MODEL_GRAPH_BYTES_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/serialize/saved_model/saved_model.h"

namespace tfn {

std::string SerializeModelGraph(const SavedModel& model);

// It has no signatures. Its variables are new and have no values, and are
// listed in the order of the original's.
absl::StatusOr<std::unique_ptr<SavedModel>> ParseModelGraph(
    std::string_view bytes);

}  // namespace tfn

#endif  // CORE_SERIALIZE_SAVED_MODEL_GRAPH_BYTES_H_
