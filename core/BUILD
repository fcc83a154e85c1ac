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

# The whole core, with every op.
tfn_library(
    name = "core",
    visibility = [":users"],
    deps = [
        "//core/autodiff",
        "//core/graph",
        "//core/ops",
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
