#ifndef TOOLS_BUILD_PRECOMPILED_GOOGLETEST_H_
#define TOOLS_BUILD_PRECOMPILED_GOOGLETEST_H_

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/build/precompiled/abseil.h"

#endif  // TOOLS_BUILD_PRECOMPILED_GOOGLETEST_H_
