load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

tfn_library(
    name = "native_code",
    srcs = [
        "control_steps.cc",
        "native_code.cc",
    ],
    hdrs = [
        "control_steps.h",
        "native_code.h",
    ],
    deps = [
        "//backends/xnnpack/runtime",
        "//backends/xnnpack/simd:element_fn",
        "//core/plugin:abi",
        "//core/plugin:sdk",
        "@xbyak",
    ],
)

tfn_library(
    name = "xnnpack",
    srcs = [
        "assembler.cc",
        "assembler.h",
        "code.h",
        "compiler.cc",
        "compiler.h",
        "device.cc",
        "executable.cc",
        "executable.h",
        "tiers.cc",
        "tiers.h",
    ],
    hdrs = ["device.h"],
    visibility = ["//plugins/xnnpack:__pkg__"],
    deps = [
        ":native_code",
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

tfn_test(
    name = "native_code_test",
    srcs = ["native_code_test.cc"],
    deps = [
        ":native_code",
        "//backends/xnnpack/runtime",
        "//backends/xnnpack/simd:element_fn",
        "//core/plugin:abi",
        "//core/plugin:sdk",
    ],
)
