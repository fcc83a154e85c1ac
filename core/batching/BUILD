load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:users"])

PUBLIC_HEADERS = [
    "custom_rule.h",
    "vectorized_map.h",
]

tfn_library(
    name = "batching",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = PUBLIC_HEADERS + ["*_test.cc"],
    ),
    hdrs = PUBLIC_HEADERS,
    deps = [
        "//core/graph",
        "//core/ops",
        "//core/runtime/runner",
        "//core/tensor",
        "//core/threads",
        "//core/trace",
        "@abseil",
    ],
)
