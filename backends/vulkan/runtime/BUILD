load("//tools/build:defs.bzl", "tfn_library")

tfn_library(
    name = "vma",
    srcs = ["vma.cc"],
    # The pool calls it seldom, and it is slow to optimise.
    copts = [
        "-O1",
        "-w",
    ],
    precompiled = None,
    deps = ["@vulkan//:memory_allocator"],
)

tfn_library(
    name = "runtime",
    srcs = glob(
        ["*.cc"],
        exclude = ["vma.cc"],
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    visibility = ["//backends/vulkan:__subpackages__"],
    deps = [
        ":vma",
        "//backends/vulkan/kernels",
        "//core/plugin:sdk",
        "@vulkan//:headers",
        "@vulkan//:memory_allocator",
    ],
)
