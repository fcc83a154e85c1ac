load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

# What backends may see. Nothing here depends on the rest of the core.
package(default_visibility = ["//visibility:public"])

tfn_library(
    name = "abi",
    hdrs = ["abi.h"],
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
