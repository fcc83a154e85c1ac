// Counts what a file holds before Protocol Buffers parses it, as two bytes of a
// file can be a message of hundreds.

#ifndef CORE_SERIALIZE_WIRE_CENSUS_H_
#define CORE_SERIALIZE_WIRE_CENSUS_H_

#include <string_view>

#include "absl/status/status.h"
#include "core/files/load_limits.h"
#include "google/protobuf/descriptor.h"

namespace tfn {

// As deep as Protocol Buffers lets the binary form nest.
inline constexpr int kMaxMessageDepth = 100;

// These refuse more than `max_nodes` nodes and objects, and messages that would
// take more than `max_expanded_bytes` beyond what real ones of that size do.
// They allocate next to nothing, and leave damage for the parser to find.
absl::Status CheckBinaryFits(std::string_view bytes,
                             const google::protobuf::Descriptor& type,
                             const LoadLimits& limits);
absl::Status CheckTextFits(std::string_view text, const LoadLimits& limits);

}  // namespace tfn

#endif  // CORE_SERIALIZE_WIRE_CENSUS_H_
