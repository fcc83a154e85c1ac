load("//tools/build:defs.bzl", "tfn_library")

# Shows people what runs. The frontends' tests cover it.
package(default_visibility = ["//core:above_compile"])

tfn_library(
    name = "text",
    srcs = [
        "json.cc",
        "text.cc",
    ],
    hdrs = [
        "json.h",
        "text.h",
    ],
    implementation_deps = [
        "@nlohmann_json",
        "@utf8proc",
    ],
    deps = ["@abseil"],
)

# What the runtime's hooks need, and no more.
tfn_library(
    name = "profiler",
    srcs = ["profiler.cc"],
    hdrs = [
        "profile.h",
        "profiler.h",
    ],
    deps = [
        "//core/tensor",
        "//core/threads",
        "@abseil",
    ],
)

tfn_library(
    name = "inspect",
    srcs = [
        "dot.cc",
        "dot.h",
        "drawing.cc",
        "profile_table.cc",
        "profile_timeline.cc",
    ],
    hdrs = [
        "drawing.h",
        "profile_report.h",
    ],
    deps = [
        ":profiler",
        ":text",
        "//core/compile:lower",
        "//core/graph",
        "//core/runtime/runner",
        "@abseil",
    ],
)
