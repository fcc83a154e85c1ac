load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "data",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["testing.h"],
    ),
    deps = [
        "//core/files",
        "//core/graph",
        "//core/ops",
        "//core/runtime:devices",
        "//core/runtime/runner",
        "//core/tensor",
        "//core/threads",
        "//core/trace",
        "@abseil",
    ],
    # The ops register themselves.
    alwayslink = True,
)

tfn_test(
    name = "data_test",
    srcs = glob(["*_test.cc"]) + ["testing.h"],
    env = {"TRACEFN_DEVICE": "/device:REFERENCE:0"},
    deps = [
        ":data",
        "//core",
        "//core/trace:testing",
    ],
)
