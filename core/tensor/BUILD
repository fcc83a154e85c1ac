load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "tensor",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//core/threads",
        "@abseil",
    ],
)

tfn_test(
    name = "tensor_test",
    srcs = glob(["*_test.cc"]),
    deps = [":tensor"],
)
