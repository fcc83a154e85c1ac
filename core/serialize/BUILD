load("//tools/build:defs.bzl", "tfn_library")

tfn_library(
    name = "serialize",
    hdrs = ["graph_def.h"],
    visibility = ["//core:users"],
    deps = [
        "//core/trace",
        "@abseil",
    ],
)
