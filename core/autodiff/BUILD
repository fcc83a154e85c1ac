load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "autodiff",
    srcs = glob(
        ["*.cc"],
        allow_empty = True,
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//core/graph",
        "//core/ops",
        "//core/tensor",
        "//core/trace",
        "@abseil",
    ],
)
