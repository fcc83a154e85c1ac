load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "passes",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "passes.h",
        ],
    ),
    hdrs = ["passes.h"],
    deps = [
        "//core/compile:program",
        "//core/runtime/reference",
        "//core/tensor",
        "@abseil",
    ],
)
