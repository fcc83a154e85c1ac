load("//tools/build:defs.bzl", "tfn_library")

# For the fuzzers. It is here because only core/serialize sees Protocol Buffers.
tfn_library(
    name = "mutation",
    testonly = True,
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["mutation.h"],
    ),
    hdrs = ["mutation.h"],
    # What it covers tells a fuzzer nothing.
    features = ["-fuzz"],
    implementation_deps = [
        "//core",
        "//core/serialize",
        "//core/serialize:graph_def_proto",
        "@abseil",
    ],
    precompiled = None,
    tags = ["manual"],
    visibility = ["//tests/fuzz:__subpackages__"],
)
