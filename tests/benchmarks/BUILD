load("//tools/build:defs.bzl", "tfn_binary", "tfn_plugins_beside", "tfn_py_test", "tfn_test")

tfn_plugins_beside(
    name = "plugins",
    plugins = ["//plugins/xnnpack:tracefn_xnnpack"],
)

tfn_binary(
    name = "call_benchmark",
    srcs = ["call_benchmark.cc"],
    data = [":plugins"],
    deps = [
        "//frontends/cpp:tracefn",
        "@google_benchmark//:benchmark",
    ],
)

tfn_binary(
    name = "peak",
    srcs = ["peak.cc"],
)

tfn_test(
    name = "allocation_test",
    srcs = ["allocation_test.cc"],
    data = [":plugins"],
    deps = [
        "//frontends/cpp:tracefn",
        "@abseil",
    ],
)

tfn_py_test(
    name = "side_by_side_test",
    srcs = ["side_by_side_test.py"],
    data = glob(["*.py"]),
    deps = ["//frontends/python:tracefn"],
)

exports_files(["workloads.py"])
