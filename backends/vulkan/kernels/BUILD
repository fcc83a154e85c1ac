load("//tools/build:defs.bzl", "tfn_library")

tfn_library(
    name = "kernels",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//backends/vulkan:__subpackages__"],
    deps = [
        "//backends/common:fused_loop",
        "//backends/common:rewrites",
        "//backends/common:rounding",
        "//backends/vulkan/spirv",
        "//core/plugin:abi",
        "//core/plugin:sdk",
        "@vulkan//:spirv_headers",
    ],
)
