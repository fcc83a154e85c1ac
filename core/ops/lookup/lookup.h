// Builders for tables. `table` is the handle of one.

#ifndef CORE_OPS_LOOKUP_LOOKUP_H_
#define CORE_OPS_LOOKUP_LOOKUP_H_

#include <cstdint>
#include <string_view>

#include "core/ops/lookup/table.h"
#include "core/trace/value.h"

namespace tfn {

// Whether `op` gives the table of its `shared_name`. In a file, each run of
// such a node gives the same one.
bool DeclaresTable(const OpDef& op);
// Whether input 0 of `op` is a table.
bool TakesTable(const OpDef& op);
// Whether `op` gives that table all its contents.
bool FillsTable(const OpDef& op);

// Applies the op that declares a table of this type.
Value DeclareTable(const Table::Type& type, std::string_view shared_name);
absl::Status ImportTable(const Value& table, const Value& keys,
                         const Value& values);
// `path` stands for that of `file`.
absl::Status ImportTable(const Value& table, const VocabularyFile& file,
                         const Value& path);
absl::StatusOr<Values> ExportTable(const Value& table, const Table::Type& type);

// These work at once, even in a trace. See Trace::Evaluate on their tensors.
Value NewTable(Table::Type type, const Value& empty_key = {},
               const Value& deleted_key = {});
absl::Status FillTable(const Value& table, const Value& keys,
                       const Value& values);
absl::Status FillTable(const Value& table, const VocabularyFile& file);

Value TableFind(const Value& table, const Value& keys, const Value& fallback);
// As TableFind in a table of int64 ids, with -1 for none. A key that has none
// gets the table's size plus a hash of its text, modulo `buckets`.
Value TableFindOrHash(const Value& table, const Value& keys, int64_t buckets);
Value TableSize(const Value& table);
absl::Status TableInsert(const Value& table, const Value& keys,
                         const Value& values);
absl::Status TableRemove(const Value& table, const Value& keys);

}  // namespace tfn

#endif  // CORE_OPS_LOOKUP_LOOKUP_H_
