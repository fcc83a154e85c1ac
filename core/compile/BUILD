load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:above_program"])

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
        "//core/program",
        "//core/tensor",
    ],
)

tfn_library(
    name = "lower",
    srcs = [
        "graph_layout.cc",
        "inspect.cc",
        "lower_context.cc",
        "lower_control_flow.cc",
        "lower_scope.cc",
        "segment.cc",
    ],
    hdrs = [
        "graph_layout.h",
        "inspect.h",
        "lower_context.h",
        "lower_control_flow.h",
        "lower_scope.h",
        "segment.h",
    ],
    deps = [
        "//core/compile/complex",
        "//core/compile/passes",
        "//core/graph",
        "//core/program",
        "//core/program:program_builder",
        "//core/tensor",
        "//core/threads",
        "@abseil",
    ],
)
