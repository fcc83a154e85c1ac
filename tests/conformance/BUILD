load("//tools/build:defs.bzl", "tfn_binary", "tfn_library", "tfn_plugin", "tfn_test")
load(":defs.bzl", "conformance_test")

tfn_library(
    name = "suite",
    srcs = glob(["*_cases.cc"]) + [
        "case.cc",
        "compare.cc",
        "control.cc",
        "suite.cc",
        "watched_device.cc",
    ],
    hdrs = glob(["*.h"]),
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//core/program",
        "//core/program:program_builder",
        "//core/runtime:device",
        "//core/runtime:devices",
        "//core/runtime:executable",
        "//core/tensor",
        "@abseil",
    ],
)

tfn_library(
    name = "main",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":suite",
        "//core/runtime:devices",
        "@abseil",
    ],
    alwayslink = True,
)

tfn_binary(
    name = "conformance",
    visibility = [
        "//tests:__subpackages__",
        "//tools/packaging:__pkg__",
    ],
    deps = [":main"],
)

conformance_test(
    name = "example_test",
    plugin = "//plugins/example:tracefn_example",
)

tfn_plugin(
    name = "faulty",
    testonly = True,
    srcs = ["faulty_plugin.c"],
    deps = ["//core/plugin:abi"],
)

tfn_test(
    name = "suite_test",
    srcs = ["suite_test.cc"],
    data = [":faulty"],
    deps = [
        ":suite",
        "//core/runtime:devices",
        "//core/runtime:fake_device",
    ],
)
