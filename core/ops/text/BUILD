load("//tools/build:defs.bzl", "tfn_library")

# A package of its own, so that only these files see the libraries.
package(default_visibility = ["//core:users"])

tfn_library(
    name = "hashes",
    srcs = ["hashes.cc"],
    hdrs = ["hashes.h"],
    implementation_deps = [
        "@farmhash",
        "@highwayhash",
    ],
    deps = [
        "//core/tensor",
        "@abseil",
    ],
)

tfn_library(
    name = "text",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["hashes.*"],
    ),
    implementation_deps = [
        ":hashes",
        "//core/graph",
        "//core/ops",
        "//core/tensor",
        "//core/threads",
        "//core/trace",
        "@abseil",
        "@re2",
        "@utf8proc",
    ],
    # The ops register themselves.
    alwayslink = True,
)
