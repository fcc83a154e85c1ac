load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "device",
    hdrs = ["device.h"],
    deps = [
        "//core/compile:program",
        "//core/tensor",
        "@abseil",
    ],
)
