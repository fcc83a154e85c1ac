load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

package(default_visibility = ["//core:above_compile"])

tfn_library(
    name = "device",
    hdrs = ["device.h"],
    deps = [
        "//core/program",
        "//core/tensor",
        "//core/threads",
        "@abseil",
    ],
)

tfn_library(
    name = "devices",
    srcs = [
        "devices.cc",
        "plugin_search.cc",
        "plugin_search.h",
        "thread_count.cc",
    ],
    hdrs = [
        "devices.h",
        "thread_count.h",
    ],
    deps = [
        ":device",
        "//core/runtime/plugins",
        "//core/tensor",
        "//core/threads",
        "@abseil",
    ],
)

tfn_library(
    name = "executable",
    srcs = [
        "arena.cc",
        "complex_boundary.cc",
        "direct_call.cc",
        "direct_call.h",
        "executable.cc",
        "frame.cc",
        "frame.h",
        "partition.cc",
        "schedule.cc",
        "schedule.h",
        "sharing.cc",
        "sharing.h",
    ],
    hdrs = [
        "complex_boundary.h",
        "executable.h",
        "indented.h",
        "partition.h",
    ],
    deps = [
        ":device",
        ":devices",
        "//core/compile/passes",
        "//core/plugin:arena_planner",
        "//core/program",
        "//core/program:program_builder",
        "//core/program/reference",
        "//core/runtime/inspect:profiler",
        "//core/tensor",
        "@abseil",
    ],
)

tfn_library(
    name = "fake_device",
    testonly = True,
    srcs = ["fake_device.cc"],
    hdrs = ["fake_device.h"],
    deps = [
        ":device",
        ":devices",
        ":executable",
        "//core/tensor",
    ],
)

tfn_test(
    name = "executable_test",
    srcs = ["executable_test.cc"],
    deps = [
        ":devices",
        ":executable",
        ":fake_device",
        "//core/program:program_builder",
        "//core/tensor",
    ],
)
