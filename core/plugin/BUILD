load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

# What backends may see. No public target here depends on the rest of the core.
package(default_visibility = ["//visibility:public"])

# What the archive gives to the authors of plugins.
filegroup(
    name = "public_headers",
    srcs = [
        "abi.h",
        "primitives.h",
        "sdk.h",
        "sdk_program.h",
    ],
)

tfn_library(
    name = "abi",
    hdrs = ["abi.h"],
)

tfn_library(
    name = "primitives",
    hdrs = ["primitives.h"],
    deps = [":abi"],
)

tfn_library(
    name = "arena_planner",
    srcs = ["arena_planner.cc"],
    hdrs = ["arena_planner.h"],
)

tfn_test(
    name = "arena_planner_test",
    srcs = ["arena_planner_test.cc"],
    deps = [":arena_planner"],
)

tfn_library(
    name = "sdk",
    srcs = [
        "sdk.cc",
        "sdk_program.cc",
    ],
    hdrs = [
        "primitives.h",
        "sdk.h",
        "sdk_program.h",
    ],
    deps = [":abi"],
)

tfn_test(
    name = "sdk_test",
    srcs = ["sdk_test.cc"],
    deps = [
        ":abi",
        ":sdk",
    ],
)
