load("//tools/build:defs.bzl", "tfn_library")

tfn_library(
    name = "xnnpack",
    srcs = [
        "assembler.cc",
        "assembler.h",
        "code.h",
        "compiler.cc",
        "compiler.h",
        "control_steps.cc",
        "control_steps.h",
        "device.cc",
        "executable.cc",
        "executable.h",
    ],
    hdrs = ["device.h"],
    visibility = ["//plugins/xnnpack:__pkg__"],
    deps = [
        "//backends/common:fused_loop",
        "//backends/common:fusion",
        "//backends/common:rewrites",
        "//backends/xnnpack/kernels:loops",
        "//backends/xnnpack/kernels:node_kernels",
        "//backends/xnnpack/kernels:strided_copy",
        "//backends/xnnpack/runtime",
        "//backends/xnnpack/simd:isa",
        "//core/plugin:abi",
        "//core/plugin:arena_planner",
        "//core/plugin:sdk",
    ],
)
