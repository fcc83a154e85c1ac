load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "image",
    srcs = glob(["*.cc"]) + ["codecs.h"],
    hdrs = ["image.h"],
    implementation_deps = [
        "@giflib",
        "@libjpeg",
        "@libpng",
    ],
    deps = [
        "//core/tensor",
        "//core/threads",
        "@abseil",
    ],
)
