load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "threads",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = ["@abseil"],
)
