load("//tools/build:defs.bzl", "tfn_library")

tfn_library(
    name = "spirv",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//backends/vulkan:__subpackages__"],
    deps = [
        "//core/plugin:abi",
        "//core/plugin:sdk",
        "@vulkan//:spirv_headers",
    ],
)
