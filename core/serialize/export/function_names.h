// Names the functions of a file after their content. TensorFlow keeps those of
// all the files that a graph imports in one library, and refuses a name that is
// there with another meaning.

#ifndef CORE_SERIALIZE_EXPORT_FUNCTION_NAMES_H_
#define CORE_SERIALIZE_EXPORT_FUNCTION_NAMES_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/serialize/wire/graph_def.pb.h"

namespace tfn {

class FunctionNames {
 public:
  // Kinds of file that go on to change a function in different ways need
  // different seeds.
  explicit FunctionNames(uint32_t seed) : seed_(seed) {}

  // Like "__inference_stem_1234". No two calls give the same name, not even for
  // equal functions, as a SavedModel binds variables to a name.
  std::string For(std::string_view stem, const wire::FunctionDef& function);

 private:
  const uint32_t seed_;
  absl::flat_hash_map<uint32_t, uint32_t> copies_;  // By checksum.
  absl::flat_hash_set<uint32_t> taken_;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_EXPORT_FUNCTION_NAMES_H_
