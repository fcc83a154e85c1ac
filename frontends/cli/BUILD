load("//tools/build:defs.bzl", "tfn_binary", "tfn_library", "tfn_plugins_beside", "tfn_py_test")

tfn_library(
    name = "arrays",
    srcs = [
        "npy.cc",
        "npz.cc",
    ],
    hdrs = [
        "npy.h",
        "npz.h",
    ],
    implementation_deps = ["@libzip"],
    visibility = [
        ":__subpackages__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//core/files",
        "//core/tensor",
        "@abseil",
    ],
)

tfn_library(
    name = "commands",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "commands.h",
            "main.cc",
            "npy.*",
            "npz.*",
        ],
    ),
    hdrs = ["commands.h"],
    implementation_deps = [
        ":arrays",
        "//core",
        "//core/files",
        "//core/runtime/inspect",
        "//core/runtime/inspect:text",
        "//core/serialize",
        "//frontends/cli/values",
    ],
    deps = ["@abseil"],
)

tfn_plugins_beside(name = "plugins")

tfn_binary(
    name = "tracefn",
    srcs = ["main.cc"],
    # Reading arguments needs no speed, and CLI11 is slow to optimise.
    copts = ["-O0"],
    data = [":plugins"],
    precompiled = None,
    visibility = ["//visibility:public"],
    deps = [
        ":commands",
        "//core:version",
        "@cli11",
    ],
)

tfn_py_test(
    name = "command_test",
    srcs = glob(["*_test.py"]),
    data = [
        "testing.py",
        ":tracefn",
    ],
    env = {"TRACEFN_COMMAND": "$(rootpath :tracefn)"},
    deps = ["//frontends/python:tracefn"],
)

exports_files(
    ["testing.py"],
    visibility = ["//tests:__subpackages__"],
)
