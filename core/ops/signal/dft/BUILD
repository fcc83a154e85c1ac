load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core/ops:__pkg__"])

tfn_library(
    name = "dft",
    srcs = ["dft.cc"],
    hdrs = ["dft.h"],
    implementation_deps = ["@pocketfft"],
)
