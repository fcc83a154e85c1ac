load("//tests/vulkan:defs.bzl", "lavapipe_test")
load("//tools/build:defs.bzl", "tfn_py_test")

CASES = [
    "edges_test.py",
    "products_test.py",
    "sums_test.py",
]

tfn_py_test(
    name = "tests",
    size = "medium",
    srcs = CASES,
    data = ["conftest.py"],
    deps = ["//frontends/python:tracefn"],
)

lavapipe_test(
    name = "gpu_test",
    data = CASES + ["conftest.py"],
    deps = ["//frontends/python:tracefn"],
)
