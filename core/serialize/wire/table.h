// The sorted table of LevelDB, which is the form of a checkpoint's index.

#ifndef CORE_SERIALIZE_WIRE_TABLE_H_
#define CORE_SERIALIZE_WIRE_TABLE_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tfn {

using Table = std::map<std::string, std::string>;

std::string EncodeTable(const Table& table);
bool EndsAsTable(std::string_view bytes);
// Verifies all checksums. Damage is a DATA_LOSS.
absl::StatusOr<Table> DecodeTable(std::string_view bytes);

}  // namespace tfn

#endif  // CORE_SERIALIZE_WIRE_TABLE_H_
