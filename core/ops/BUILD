load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "ops",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(["**/*.h"]),
    deps = [
        "//core/compile:lower",
        "//core/files",
        "//core/formats",
        "//core/formats/image",
        "//core/graph",
        "//core/ops/linalg/eigen",
        "//core/ops/signal/dft",
        "//core/ops/text:hashes",
        "//core/runtime/inspect:profiler",
        "//core/runtime/runner",
        "//core/tensor",
        "//core/threads",
        "//core/trace",
        "@abseil",
    ],
    # The ops register themselves.
    alwayslink = True,
)
