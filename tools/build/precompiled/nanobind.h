#ifndef TOOLS_BUILD_PRECOMPILED_NANOBIND_H_
#define TOOLS_BUILD_PRECOMPILED_NANOBIND_H_

#include <nanobind/nanobind.h>

#include "tools/build/precompiled/core.h"

#endif  // TOOLS_BUILD_PRECOMPILED_NANOBIND_H_
