load("//tools/build:defs.bzl", "tfn_plugin")

package(default_visibility = ["//visibility:public"])

tfn_plugin(
    name = "tracefn_xnnpack",
    srcs = ["plugin.cc"],
    deps = [
        "//backends/xnnpack",
        "//core/plugin:abi",
        "//core/plugin:sdk",
    ],
)

tfn_plugin(
    name = "tracefn_xnnpack_portable",
    testonly = True,
    srcs = ["portable_plugin.cc"],
    deps = [
        "//backends/xnnpack",
        "//backends/xnnpack/simd:isa",
        "//core/plugin:abi",
        "//core/plugin:sdk",
    ],
)
