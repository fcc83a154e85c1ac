load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "data",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//core/graph",
        "//core/ops",
        "//core/runtime:devices",
        "//core/runtime/runner",
        "//core/serialize/files",
        "//core/tensor",
        "//core/threads",
        "//core/trace",
        "@abseil",
    ],
    # The ops register themselves.
    alwayslink = True,
)
