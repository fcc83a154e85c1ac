#ifndef TOOLS_BUILD_PRECOMPILED_PROTOBUF_H_
#define TOOLS_BUILD_PRECOMPILED_PROTOBUF_H_

#include "google/protobuf/extension_set.h"
#include "google/protobuf/generated_enum_reflection.h"
#include "google/protobuf/generated_message_reflection.h"
#include "google/protobuf/generated_message_tctable_impl.h"
#include "google/protobuf/map.h"
#include "google/protobuf/map_entry.h"
#include "google/protobuf/map_field.h"
#include "google/protobuf/message.h"
#include "google/protobuf/repeated_field.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/unknown_field_set.h"
#include "tools/build/precompiled/abseil.h"

#endif  // TOOLS_BUILD_PRECOMPILED_PROTOBUF_H_
