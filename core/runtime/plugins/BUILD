load("//tools/build:defs.bzl", "tfn_library")

# The host's side of the ABI, which only the device registry uses.
tfn_library(
    name = "plugins",
    srcs = [
        "abi_program.cc",
        "abi_program.h",
        "host.cc",
        "loader.cc",
        "plugin_device.cc",
        "plugin_kernel.cc",
        "plugin_kernel.h",
    ],
    hdrs = [
        "host.h",
        "loader.h",
        "plugin_device.h",
    ],
    linkopts = ["-ldl"],
    visibility = ["//core/runtime:__pkg__"],
    deps = [
        "//core/plugin:abi",
        "//core/program",
        "//core/runtime:device",
        "//core/runtime/inspect:profiler",
        "//core/tensor",
        "//core/threads",
        "@abseil",
    ],
)
