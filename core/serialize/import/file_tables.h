// The tables that a file's nodes declare, and the files that may fill them.

#ifndef CORE_SERIALIZE_IMPORT_FILE_TABLES_H_
#define CORE_SERIALIZE_IMPORT_FILE_TABLES_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/serialize/import/plan.h"
#include "core/threads/mutex.h"
#include "core/trace/concrete_function.h"

namespace tfn {

class Importer;
class PinnedFile;

// A static table is filled while its node is imported, if its contents are
// known by then. So no loaded graph holds an op that opens a file. Thread-safe.
class FileTables {
 public:
  explicit FileTables(const NodeIndex& graph) : graph_(graph) {}

  // Call these two before anything is built. No other path can fill a table.
  // `pinned` is null if there was no file to pin.
  void AddAsset(const std::string& path, std::shared_ptr<PinnedFile> pinned);
  // Has a node give the path of an asset, in place of its own value.
  void BindAsset(const wire::NodeDef& node, std::string path);

  bool Handles(const wire::NodeDef& node, const OpDef& op) const;
  // In place of ApplyN, for a node that it handles.
  absl::StatusOr<Values> Apply(const wire::NodeDef& node, const OpDef& op,
                               ValueSpan inputs, NamedAttrs attrs);

  // The nodes of the graph that fill a table.
  std::vector<const wire::NodeDef*> FillersOf(const Tensor& table);
  std::string NameOf(const Tensor& table);  // That of its first node.

 private:
  struct Declared {
    Tensor handle;
    std::string node;
  };

  std::string KeyOf(const wire::NodeDef& node) const;
  absl::StatusOr<Values> Declare(const wire::NodeDef& node, const OpDef& op,
                                 ValueSpan inputs, NamedAttrs attrs);
  absl::StatusOr<Values> ReadAsset(const wire::NodeDef& node, const OpDef& op,
                                   ValueSpan inputs, NamedAttrs attrs);

  const NodeIndex& graph_;
  std::map<std::string, std::shared_ptr<PinnedFile>> assets_;
  absl::flat_hash_map<const wire::NodeDef*, std::string> asset_nodes_;
  Mutex mutex_;
  absl::flat_hash_map<std::string, Declared> tables_;   // By KeyOf.
  absl::flat_hash_map<const void*, std::string> keys_;  // By identity.
  bool has_fillers_ = false;
  absl::flat_hash_map<std::string, std::vector<const wire::NodeDef*>> fillers_;
};

// For a function that was cut from a graph: runs the nodes that fill those of
// its tables that are still empty.
absl::Status FillTables(Importer& importer, const ConcreteFunction& function);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_FILE_TABLES_H_
