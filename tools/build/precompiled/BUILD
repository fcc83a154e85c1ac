load("//tools/build:precompiled.bzl", "precompiled_header")

package(default_visibility = ["//visibility:public"])

config_setting(
    name = "clang",
    flag_values = {"@bazel_tools//tools/cpp:compiler": "clang"},
)

precompiled_header(
    name = "standard",
    header = "standard.h",
    tags = ["manual"],
)

[
    precompiled_header(
        name = name,
        copts = copts,
        header = name + ".h",
        includes = [
            "abseil.h",
            "core.h",
            "standard.h",
        ],
        tags = ["manual"],
        deps = ["@abseil"] + deps,
    )
    for name, deps, copts in [
        ("abseil", [], []),
        (
            "core",
            ["//core/trace"],
            [],
        ),
        (
            "googletest",
            ["@googletest//:gtest"],
            ["-O0"],
        ),
        (
            "nanobind",
            [
                "//core/trace",
                "@nanobind",
            ],
            [],
        ),
        (
            "protobuf",
            [
                "//core/serialize:graph_def_proto",
                "//core/trace",
            ],
            [],
        ),
    ]
]
