// What all the functions that are built from one file share.

#ifndef CORE_SERIALIZE_IMPORT_IMPORT_STATE_H_
#define CORE_SERIALIZE_IMPORT_IMPORT_STATE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/graph/attr.h"
#include "core/serialize/import/file_gradient.h"
#include "core/serialize/import/file_tables.h"
#include "core/serialize/import/library.h"
#include "core/serialize/import/plan.h"
#include "core/threads/mutex.h"

namespace tfn {

// Thread-safe.
struct ImportState {
 public:
  ImportState(const wire::GraphDef& def, NodeIndex index,
              const LoadLimits& limits);

  // A node may be traced many times, but its tensors are decoded and kept once.
  absl::StatusOr<AttrValue> Decode(const wire::AttrValue& proto, AttrKind kind);

  // For a node of OpKind::kVariable.
  absl::StatusOr<Tensor> VariableOf(const wire::NodeDef& node,
                                    bool trainable = true);

  const wire::GraphDef& def;
  const NodeIndex index;
  const LoadLimits limits;
  Library library;
  FileTables tables;
  // These are not changed once a function has been built.
  bool keeps_devices = false;
  absl::flat_hash_map<const wire::NodeDef*, absl::StatusOr<FileGradient>>
      gradients;

 private:
  void BindGradientsWithRoles();

  Mutex mutex_;
  int64_t allowance_;
  absl::flat_hash_map<const wire::AttrValue*, AttrValue> tensors_;
  absl::flat_hash_map<const wire::NodeDef*, Tensor> variables_;
  absl::flat_hash_map<std::string, Tensor> shared_variables_;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_IMPORT_STATE_H_
