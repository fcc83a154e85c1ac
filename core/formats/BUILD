load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "formats",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//core/serialize/files",
        "//core/tensor",
        "//core/threads",
        "@abseil",
        "@zlib",
    ],
)

tfn_test(
    name = "formats_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":formats",
        "//core/tensor",
        "@abseil",
    ],
)
