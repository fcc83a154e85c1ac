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
        "//core/threads",
        "@abseil",
    ],
)

tfn_library(
    name = "checks",
    srcs = [
        "checks.cc",
        "work.cc",
    ],
    hdrs = [
        "checks.h",
        "work.h",
    ],
    deps = [
        ":program",
        "//core/tensor",
    ],
)

tfn_library(
    name = "lower",
    srcs = [
        "graph_schedule.cc",
        "inspect.cc",
        "lower_context.cc",
        "lower_control_flow.cc",
        "lower_scope.cc",
        "segment.cc",
    ],
    hdrs = [
        "graph_schedule.h",
        "inspect.h",
        "lower_context.h",
        "lower_control_flow.h",
        "lower_scope.h",
        "segment.h",
    ],
    deps = [
        ":program",
        ":program_builder",
        "//core/compile/passes",
        "//core/graph",
        "//core/tensor",
        "//core/threads",
        "@abseil",
    ],
)
