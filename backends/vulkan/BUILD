load("//tools/build:defs.bzl", "tfn_library")

tfn_library(
    name = "vulkan",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["device.h"],
    ),
    hdrs = ["device.h"],
    visibility = ["//plugins/vulkan:__pkg__"],
    deps = [
        "//backends/common:fused_loop",
        "//backends/common:fusion",
        "//backends/common:rewrites",
        "//backends/vulkan/kernels",
        "//backends/vulkan/runtime",
        "//backends/vulkan/spirv",
        "//core/plugin:arena_planner",
        "//core/plugin:sdk",
    ],
)
