load("//tools/build:defs.bzl", "tfn_binary", "tfn_library", "tfn_test")

tfn_library(
    name = "readers",
    testonly = True,
    srcs = [
        "command_readers.cc",
        "command_readers.h",
        "data_readers.cc",
        "data_readers.h",
        "readers.cc",
    ],
    hdrs = ["readers.h"],
    copts = ["-O0"],
    precompiled = "googletest",
    visibility = [":__subpackages__"],
    deps = [
        "//core",
        "//core/data",
        "//core/formats",
        "//core/formats/image",
        "//core/ops",
        "//core/serialize",
        "//frontends/cli:arrays",
        "//frontends/cli/values",
        "@abseil",
    ],
)

# With --config=fuzz: see `run` in this folder.
tfn_binary(
    name = "fuzzer",
    testonly = True,
    srcs = ["fuzzer.cc"],
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [
        ":readers",
        "//core/serialize/mutation",
        "@abseil",
    ],
)

tfn_test(
    name = "replay_test",
    srcs = ["replay_test.cc"],
    data = glob(["corpus/**"]),
    env = {"TRACEFN_DEVICE": "/device:REFERENCE:0"},
    deps = [
        ":readers",
        "//core/files",
    ],
)
