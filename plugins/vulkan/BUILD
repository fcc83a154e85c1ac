load("//tools/build:defs.bzl", "tfn_plugin")

package(default_visibility = ["//visibility:public"])

tfn_plugin(
    name = "tracefn_vulkan",
    srcs = ["plugin.cc"],
    deps = [
        "//backends/vulkan",
        "//core/plugin:abi",
        "//core/plugin:sdk",
    ],
)

alias(
    name = "vulkan",
    actual = ":tracefn_vulkan",
)
