load("//tools/build:defs.bzl", "tfn_library")
load("//tools/build:version.bzl", "VERSION")

# Who may use the core. Backends and plugins may not: they see only the public
# targets of //core/plugin.
package_group(
    name = "users",
    packages = [
        "//core/...",
        "//frontends/...",
        "//tests/...",
    ],
)

# plugin, program, compile and runtime are layers, in that order. Each shows
# itself only to what is above the layer before it, tests included.
LAYERS = [
    "plugin",
    "program",
    "compile",
]

[package_group(
    name = "above_" + layer,
    packages = [
        "//core/...",
        "//frontends/...",
        "//tests/...",
    ] + ["-//core/%s/..." % below for below in LAYERS[:i + 1]],
) for i, layer in enumerate(LAYERS)]

# The whole core, with every op.
tfn_library(
    name = "core",
    visibility = [":users"],
    deps = [
        "//core/autodiff",
        "//core/batching",
        "//core/data",
        "//core/data/files",
        "//core/graph",
        "//core/ops",
        "//core/ops/text",
        "//core/runtime:devices",
        "//core/runtime/inspect:profiler",
        "//core/runtime/runner",
        "//core/tensor",
        "//core/threads",
        "//core/trace",
    ],
)

tfn_library(
    name = "version",
    srcs = ["version.cc"],
    hdrs = ["version.h"],
    local_defines = ["TRACEFN_VERSION='\"%s\"'" % VERSION],
    visibility = [":users"],
)
