load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

package(default_visibility = ["//core:above_plugin"])

tfn_library(
    name = "reference",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "reference.h",
        ],
    ),
    hdrs = ["reference.h"],
    deps = [
        "//core/program",
        "//core/tensor",
        "@abseil",
    ],
)

tfn_test(
    name = "reference_test",
    srcs = ["reference_test.cc"],
    deps = [
        ":reference",
        "//core/tensor",
    ],
)
