load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

tfn_library(
    name = "runner",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ) + [
        "bursts.h",
        "cache_budget.h",
        "checked_call.h",
        "compiled_segment.h",
        "shortcut.h",
        "site.h",
    ],
    hdrs = [
        "device_scope.h",
        "host_context.h",
        "runner.h",
        "scratch.h",
    ],
    deps = [
        "//core/compile:checks",
        "//core/compile:lower",
        "//core/compile/passes",
        "//core/graph",
        "//core/runtime:device",
        "//core/runtime:devices",
        "//core/runtime:executable",
        "//core/runtime/inspect:profiler",
        "//core/tensor",
        "//core/threads",
        "@abseil",
    ],
)
