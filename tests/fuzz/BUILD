load("//tools/build:defs.bzl", "tfn_binary", "tfn_library", "tfn_test")

READERS = [
    "checkpoint",
    "graph_def",
    "npy",
    "npz",
    "saved_model",
]

tfn_library(
    name = "readers",
    testonly = True,
    srcs = ["readers.cc"],
    hdrs = ["readers.h"],
    visibility = [":__subpackages__"],
    deps = [
        "//core",
        "//core/serialize",
        "//frontends/cli:arrays",
        "@abseil",
    ],
)

# With --config=fuzz: see `run` in this folder.
[
    tfn_binary(
        name = reader + "_fuzzer",
        testonly = True,
        srcs = ["fuzzer.cc"],
        linkopts = ["-fsanitize=fuzzer"],
        local_defines = ["TFN_READER='\"%s\"'" % reader],
        precompiled = None,
        tags = ["manual"],
        deps = [
            ":readers",
            "//core/serialize/mutation",
        ],
    )
    for reader in READERS
]

tfn_test(
    name = "replay_test",
    srcs = ["replay_test.cc"],
    data = glob(["corpus/**"]),
    env = {"TRACEFN_DEVICE": "/device:REFERENCE:0"},
    deps = [
        ":readers",
        "//core/serialize/files",
    ],
)
