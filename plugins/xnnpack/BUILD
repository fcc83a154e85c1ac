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

conformance_test(
    name = "conformance_test",
    args = ["--require_float32"],
    plugin = ":tracefn_xnnpack",
)

LIMITS = {
    "avx2": "kAvx2",
    "portable": "kPortable",
}

[tfn_plugin(
    name = "tracefn_xnnpack_" + name,
    testonly = True,
    srcs = ["limited_plugin.cc"],
    local_defines = ["ISA=" + isa],
    deps = [
        "//backends/xnnpack",
        "//backends/xnnpack/simd:isa",
        "//core/plugin:abi",
        "//core/plugin:sdk",
        "@xnnpack",
    ],
) for name, isa in LIMITS.items()]

[conformance_test(
    name = name + "_conformance_test",
    args = ["--require_float32"],
    plugin = ":tracefn_xnnpack_" + name,
) for name in LIMITS]
