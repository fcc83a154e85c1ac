// The two ways in which a SavedModel can hold its variables and functions.

#ifndef CORE_SERIALIZE_SAVED_MODEL_MODEL_CONTENTS_H_
#define CORE_SERIALIZE_SAVED_MODEL_MODEL_CONTENTS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/serialize/checkpoint/bundle.h"
#include "core/serialize/import/importer.h"
#include "core/serialize/saved_model/saved_model.h"
#include "core/serialize/wire/saved_model.pb.h"

namespace tfn {

// All of these outlive the contents.
struct ModelSource {
  const wire::MetaGraphDef& meta;
  wire::FunctionDefLibrary& library;  // That of `meta`.
  Importer& importer;
  const std::string& file;  // The path of saved_model.pb, or empty.
  const SavedModelOptions& options;
};

class ModelContents {
 public:
  virtual ~ModelContents() = default;

  // Called once, before Build. `bundle` is null to leave the checkpoint out.
  virtual absl::Status Restore(std::unique_ptr<Bundle> bundle) = 0;
  virtual bool NeedsCheckpoint() const = 0;
  virtual absl::StatusOr<ConcreteFunctionPtr> Build(
      int trace, const ResultPlaces& places) = 0;

  ObjectGraph graph;
  std::vector<SignatureInfo> signatures;
};

// TensorFlow 2's: objects, whose functions are in the graph's library.
absl::StatusOr<std::unique_ptr<ModelContents>> ReadObjectModel(
    const ModelSource& source);
// TensorFlow 1's: a graph, of which each signature is a part.
absl::StatusOr<std::unique_ptr<ModelContents>> ReadGraphModel(
    const ModelSource& source);

// Refuses a name or a link that leads out of the model's folder.
absl::StatusOr<std::string> AssetPath(const ModelSource& source,
                                      const wire::AssetFileDef& asset);

}  // namespace tfn

#endif  // CORE_SERIALIZE_SAVED_MODEL_MODEL_CONTENTS_H_
