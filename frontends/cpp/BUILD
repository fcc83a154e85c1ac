load("//tools/build:defs.bzl", "tfn_library", "tfn_plugins_beside", "tfn_test")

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
    hdrs = glob(["tracefn/*.h"]),
    # The public headers need only the standard library.
    implementation_deps = [
        "//core",
        "//core/serialize",
        "@abseil",
    ],
    strip_include_prefix = ".",
    visibility = ["//visibility:public"],
)

tfn_plugins_beside(
    name = "plugins",
    plugins = [
        "//plugins/vulkan:tracefn_vulkan",
        "//plugins/xnnpack:tracefn_xnnpack",
    ],
)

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
