load("//tools/build:defs.bzl", "tfn_library")

# Eigen is slow to compile. So this depends on nothing of the core, and is always optimised and
# never instrumented, so that one build serves every configuration.
package(features = [
    "-asan",
    "-debug",
    "-fuzz",
    "-tsan",
])

tfn_library(
    name = "eigen",
    srcs = [
        "factors.cc",
        "maps.h",
        "spectra.cc",
    ],
    hdrs = ["dense.h"],
    implementation_deps = ["@eigen"],
    precompiled = None,
    visibility = ["//core/ops:__pkg__"],
)
