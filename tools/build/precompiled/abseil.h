#ifndef TOOLS_BUILD_PRECOMPILED_ABSEIL_H_
#define TOOLS_BUILD_PRECOMPILED_ABSEIL_H_

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/types/span.h"
#include "tools/build/precompiled/standard.h"

#endif  // TOOLS_BUILD_PRECOMPILED_ABSEIL_H_
