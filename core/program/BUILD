load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:above_plugin"])

tfn_library(
    name = "program",
    srcs = ["program.cc"],
    hdrs = ["program.h"],
    deps = [
        "//core/plugin:abi",
        "//core/plugin:primitives",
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
        "//core/program/reference",
        "//core/tensor",
        "//core/threads",
        "@abseil",
    ],
)
