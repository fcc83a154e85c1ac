load("//tools/build:defs.bzl", "tfn_plugin")

package(default_visibility = ["//visibility:public"])

# The archive holds these, and //tests/install:archive_test builds and runs them from there.
filegroup(
    name = "files",
    srcs = [
        "CMakeLists.txt",
        "matmul.cc",
    ],
)

tfn_plugin(
    name = "tracefn_matmul",
    srcs = ["matmul.cc"],
    tags = ["manual"],
    deps = ["//core/plugin:sdk"],
)
