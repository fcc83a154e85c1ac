load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "graph",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//core/tensor",
        "@abseil",
    ],
)
