// Parses a file that holds one message, in the binary or the text form.

#ifndef CORE_SERIALIZE_WIRE_MESSAGE_H_
#define CORE_SERIALIZE_WIRE_MESSAGE_H_

#include <string_view>

#include "absl/status/status.h"
#include "core/files/load_limits.h"
#include "core/serialize/wire/graph_def.pb.h"
#include "google/protobuf/message.h"

namespace tfn {

// The version of the GraphDefs that tracefn reads and writes, which is that of
// TensorFlow 2.17.
inline constexpr int kGraphVersion = 1882;

bool IsText(std::string_view bytes);

// Which of TensorFlow's messages a file starts as. They share field numbers, so
// one may well parse as another.
enum class MessageKind : uint8_t { kOther, kSavedModel, kMetaGraph };
MessageKind KindOfMessage(std::string_view bytes);

// Tells the forms apart by content. Text may be UTF-8 or, after a byte-order
// mark, UTF-16. `what` is like "a GraphDef". If the bytes are a file of another
// kind, the error says which.
absl::Status ParseMessage(std::string_view bytes, std::string_view what,
                          const LoadLimits& limits,
                          google::protobuf::Message& message);
// For the binary form of a message inside a file. Damage is a DATA_LOSS.
absl::Status ParseInnerMessage(std::string_view bytes, const LoadLimits& limits,
                               google::protobuf::Message& message);

// Fails if the data rule out a reader of this version.
absl::Status CheckReadable(const wire::VersionDef& versions, int reader);

// `status` after `context`, and as no mistake of the caller's code.
absl::Status InFile(std::string_view context, const absl::Status& status);

}  // namespace tfn

#endif  // CORE_SERIALIZE_WIRE_MESSAGE_H_
