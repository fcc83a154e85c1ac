load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

# The hot tier: steps as x86-64 machine code.
package(default_visibility = ["//backends/xnnpack:__subpackages__"])

tfn_library(
    name = "native",
    srcs = [
        "chain.cc",
        "chain_code.cc",
        "chain_code.h",
        "emitter.h",
        "native_code.cc",
        "recipes.cc",
        "recipes.h",
    ],
    hdrs = [
        "chain.h",
        "native_code.h",
    ],
    deps = [
        "//backends/xnnpack/runtime",
        "//backends/xnnpack/simd:element_fn",
        "//backends/xnnpack/simd:isa",
        "//core/plugin:abi",
        "//core/plugin:sdk",
        "@xbyak",
    ],
)

tfn_test(
    name = "native_code_test",
    srcs = ["native_code_test.cc"],
    deps = [
        ":native",
        "//backends/xnnpack/runtime",
        "//backends/xnnpack/simd:element_fn",
        "//core/plugin:abi",
        "//core/plugin:sdk",
    ],
)
