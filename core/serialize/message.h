// Parses a file that holds one message, in the binary or the text form.

#ifndef CORE_SERIALIZE_MESSAGE_H_
#define CORE_SERIALIZE_MESSAGE_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace tfn {

// The limit of Protocol Buffers.
inline constexpr size_t kMaxMessageBytes = std::numeric_limits<int32_t>::max();

// What people mistake for TensorFlow's files, in words that follow "it is";
// empty if `bytes` are none of that.
std::string_view ForeignFormat(std::string_view bytes);

bool IsText(std::string_view bytes);

// Tells the forms apart by content. `what` is like "a GraphDef".
absl::Status ParseMessage(std::string_view bytes, std::string_view what,
                          google::protobuf::Message& message);

// `status` after `context`, and as no mistake of the caller's code.
absl::Status InFile(std::string_view context, const absl::Status& status);

}  // namespace tfn

#endif  // CORE_SERIALIZE_MESSAGE_H_
