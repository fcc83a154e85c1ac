load("//tools/build:defs.bzl", "tfn_binary", "tfn_library", "tfn_proto_library", "tfn_py_test", "tfn_test")

_PUBLIC_HEADERS = [
    "checkpoint/bundle.h",
    "checkpoint/checkpoint.h",
    "checkpoint/checkpoint_manager.h",
    "checkpoint/checkpoint_state.h",
    "function_bytes.h",
    "graph_def.h",
    "import/loaded_graph.h",
    "import/loaded_source.h",
    "model_file.h",
    "checkpoint/object_graph.h",
    "checkpoint/optimizer_state.h",
    "saved_model/graph_bytes.h",
    "saved_model/saved_model.h",
]

tfn_proto_library(
    name = "graph_def_proto",
    srcs = [
        "checkpoint/checkpoint.proto",
        "saved_model/fingerprint.proto",
        "wire/graph_def.proto",
        "wire/saved_model.proto",
    ],
    visibility = [
        ":__subpackages__",
        "//tools/build/precompiled:__pkg__",
    ],
)

tfn_library(
    name = "serialize",
    srcs = glob(
        [
            "**/*.cc",
            "**/*.h",
        ],
        exclude = [
            "**/*_test.cc",
            "ops_page.cc",
        ] + _PUBLIC_HEADERS,
    ),
    hdrs = _PUBLIC_HEADERS,
    # Keeps Protocol Buffers out of the sight of those who use this.
    implementation_deps = [
        ":graph_def_proto",
        "//core",
        "@farmhash",
    ],
    precompiled = "protobuf",
    visibility = ["//core:users"],
    deps = [
        "//core/files",
        "//core/threads",
        "//core/trace",
        "@abseil",
    ],
    # The ops in `io` register themselves.
    alwayslink = True,
)

tfn_test(
    name = "serialize_test",
    srcs = glob(["**/*_test.cc"]),
    env = {"TRACEFN_DEVICE": "/device:REFERENCE:0"},
    deps = [
        ":serialize",
        "//core",
        "//core/files",
        "//core/trace:testing",
        "@abseil",
        "@protobuf",
    ],
)

tfn_binary(
    name = "ops_page",
    srcs = ["ops_page.cc"],
    deps = [
        ":serialize",
        "//core",
        "@abseil",
    ],
)

tfn_py_test(
    name = "ops_page_test",
    srcs = ["ops_page_test.py"],
    data = [
        ":ops_page",
        "//:docs/ops.md",
    ],
    env = {"OPS_PAGE": "$(rootpath :ops_page)"},
)
