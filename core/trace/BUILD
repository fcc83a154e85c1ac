load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "trace",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["testing.h"],
    ),
    visibility = [
        "//core:users",
        "//tools/build/precompiled:__pkg__",
    ],
    deps = [
        "//core/compile:lower",
        "//core/graph",
        "//core/runtime/inspect:profiler",
        "//core/runtime/runner",
        "//core/tensor",
        "//core/threads",
        "@abseil",
    ],
)

tfn_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        "//core",
        "@abseil",
    ],
)

tfn_test(
    name = "trace_test",
    srcs = ["trace_test.cc"],
    env = {"TRACEFN_DEVICE": "/device:REFERENCE:0"},
    deps = [
        ":testing",
        "//core",
    ],
)
