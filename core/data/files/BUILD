load("//tools/build:defs.bzl", "tfn_library")

tfn_library(
    name = "files",
    srcs = ["file_datasets.cc"],
    hdrs = ["file_datasets.h"],
    visibility = ["//core:users"],
    deps = [
        "//core/data",
        "//core/formats",
        "//core/ops",
        "//core/tensor",
        "//core/threads",
        "//core/trace",
        "@abseil",
    ],
    # The ops register themselves.
    alwayslink = True,
)
