load("//tools/build:defs.bzl", "tfn_library", "tfn_plugins_beside", "tfn_test")

exports_files(
    [
        "ops.cc",
        "tracefn/ops.h",
    ],
    visibility = ["//tools/api:__pkg__"],
)

filegroup(
    name = "headers",
    srcs = glob(["tracefn/*.h"]),
    visibility = ["//tools/packaging:__pkg__"],
)

# A program that uses this needs plugins beside it: see //examples.
tfn_library(
    name = "tracefn",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "test_*.h",
        ],
    ),
    hdrs = [":headers"],
    # So that a shared library can export the API.
    copts = ["-fvisibility=default"],
    # The public headers need only the standard library.
    implementation_deps = [
        "//core",
        "//core/files",
        "//core/plugin:abi",
        "//core/runtime/inspect",
        "//core/serialize",
        "@abseil",
    ],
    strip_include_prefix = ".",
    visibility = ["//visibility:public"],
    alwayslink = True,
)

tfn_plugins_beside(name = "plugins")

tfn_test(
    name = "tracefn_test",
    srcs = glob([
        "*_test.cc",
        "test_*.h",
    ]),
    data = [
        ":plugins",
        "//plugins/example",
    ],
    env = {"EXAMPLE_PLUGIN": "$(rootpath //plugins/example)"},
    deps = [
        ":tracefn",
        "//core",
    ],
)
