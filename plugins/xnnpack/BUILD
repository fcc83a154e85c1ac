load("//tests/conformance:defs.bzl", "conformance_test")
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

conformance_test(
    name = "conformance_test",
    args = ["--require_float32"],
    plugin = ":tracefn_xnnpack",
)

conformance_test(
    name = "portable_conformance_test",
    args = ["--require_float32"],
    plugin = ":tracefn_xnnpack_portable",
)
