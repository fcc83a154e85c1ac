// The files in a SavedModel's folder.

#ifndef CORE_SERIALIZE_SAVED_MODEL_MODEL_FOLDER_H_
#define CORE_SERIALIZE_SAVED_MODEL_MODEL_FOLDER_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "core/serialize/checkpoint/checkpoint.h"
#include "core/serialize/wire/saved_model.pb.h"
#include "core/tensor/tensor.h"

namespace tfn {

// The forms of the graph's file, in the order in which they are looked for.
inline constexpr std::string_view kModelFileNames[] = {
    kModelFile, "saved_model.pbtxt", "saved_model.cpb"};

// Writes a model of one graph in the place of any that is there, as
// ReplaceInFolder does. `assets` has the file to copy for each asset's name.
absl::Status WriteModelFolder(std::string_view folder,
                              const wire::SavedModelDef& model,
                              const std::map<std::string, Tensor>& tensors,
                              const std::map<std::string, std::string>& assets);

}  // namespace tfn

#endif  // CORE_SERIALIZE_SAVED_MODEL_MODEL_FOLDER_H_
