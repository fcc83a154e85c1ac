load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

package(default_visibility = ["//core:users"])

PUBLIC_HEADERS = [
    "accumulator.h",
    "custom_gradient.h",
    "graph_gradients.h",
    "jacobian.h",
    "optimizer.h",
    "recompute.h",
    "tape.h",
    "unclaimed_slots.h",
]

tfn_library(
    name = "autodiff",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = PUBLIC_HEADERS + [
            "*_test.cc",
            "gradient_check.*",
            "gradient_cases*",
        ],
    ),
    hdrs = PUBLIC_HEADERS,
    deps = [
        "//core/batching",
        "//core/graph",
        "//core/ops",
        "//core/tensor",
        "//core/threads",
        "//core/trace",
        "@abseil",
    ],
)

tfn_test(
    name = "autodiff_test",
    srcs = glob([
        "*_test.cc",
        "gradient_check.*",
        "gradient_cases*",
    ]),
    env = {"TRACEFN_DEVICE": "/device:REFERENCE:0"},
    deps = [
        "//core",
        "//core/trace:testing",
    ],
)
