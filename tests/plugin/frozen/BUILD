load("//tests/conformance:defs.bzl", "conformance_test")
load("//tools/build:defs.bzl", "tfn_plugin", "tfn_py_test")

tfn_plugin(
    name = "plugin_1_0",
    testonly = True,
    srcs = [
        "abi_1_0.h",
        "plugin_1_0.c",
    ],
)

conformance_test(
    name = "conformance_test",
    args = ["--filter=int32"],
    plugin = ":plugin_1_0",
)

tfn_py_test(
    name = "frozen_test",
    srcs = ["frozen_test.py"],
    data = glob(["abi_*.h"]) + [
        ":plugin_1_0",
        "//core/plugin:abi.h",
    ],
    deps = ["//frontends/python:tracefn"],
)
