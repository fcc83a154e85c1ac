load("//tools/build:defs.bzl", "tfn_library")

# Tensors to and from what people type and save. The command's tests cover it.
tfn_library(
    name = "values",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//core",
        "//core/formats",
        "//core/formats/image",
        "//core/runtime/inspect:text",
        "@nlohmann_json",
    ],
    visibility = [
        "//frontends/cli:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//core/files",
        "//core/graph",
        "//core/tensor",
        "//frontends/cli:arrays",
        "@abseil",
    ],
)
