load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "program",
    srcs = ["program.cc"],
    hdrs = ["program.h"],
    deps = [
        "//core/plugin:abi",
        "//core/tensor",
        "@abseil",
    ],
)

tfn_library(
    name = "program_builder",
    srcs = ["program_builder.cc"],
    hdrs = ["program_builder.h"],
    deps = [
        ":program",
        "//core/runtime/reference",
        "//core/tensor",
        "@abseil",
    ],
)

tfn_library(
    name = "lower",
    srcs = [
        "lower_context.cc",
        "lower_control_flow.cc",
        "schedule.cc",
        "segment.cc",
    ],
    hdrs = [
        "lower_context.h",
        "lower_control_flow.h",
        "schedule.h",
        "segment.h",
    ],
    deps = [
        ":program",
        ":program_builder",
        "//core/compile/passes",
        "//core/graph",
        "//core/tensor",
        "@abseil",
    ],
)
