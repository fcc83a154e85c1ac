load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "formats",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//core/files",
        "//core/tensor",
        "//core/threads",
        "@abseil",
        "@zlib",
    ],
)
