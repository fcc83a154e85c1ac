load("//tools/build:defs.bzl", "tfn_py_test")

tfn_py_test(
    name = "generate_test",
    srcs = ["generate_test.py"],
    data = glob(["*.py"]) + [
        "//:reference",
        "//frontends/cpp:ops.cc",
        "//frontends/cpp:tracefn/ops.h",
    ],
    deps = ["//frontends/python:tracefn"],
)
