#ifndef TOOLS_BUILD_PRECOMPILED_CORE_H_
#define TOOLS_BUILD_PRECOMPILED_CORE_H_

#include "core/trace/trace.h"
#include "tools/build/precompiled/abseil.h"

#endif  // TOOLS_BUILD_PRECOMPILED_CORE_H_
