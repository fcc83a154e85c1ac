load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "runner",
    hdrs = glob(["*.h"]),
    deps = [
        "//core/graph",
        "//core/runtime:device",
        "//core/tensor",
        "@abseil",
    ],
)
