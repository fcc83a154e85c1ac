load("//tools/build:defs.bzl", "tfn_py_test")

tfn_py_test(
    name = "bazel_test",
    srcs = ["bazel_test.py"],
    data = [
        "bazel",
        "peer_python",
        "//tools/toolchain:installer",
    ],
)
