#ifndef TOOLS_BUILD_PRECOMPILED_PROTOBUF_H_
#define TOOLS_BUILD_PRECOMPILED_PROTOBUF_H_

#include "core/serialize/wire/saved_model.pb.h"
#include "google/protobuf/text_format.h"
#include "tools/build/precompiled/core.h"

#endif  // TOOLS_BUILD_PRECOMPILED_PROTOBUF_H_
