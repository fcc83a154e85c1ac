load("//tools/build:defs.bzl", "tfn_binary", "tfn_library", "tfn_proto_library", "tfn_py_test", "tfn_test")

_PUBLIC_HEADERS = [
    "bundle.h",
    "checkpoint.h",
    "function_bytes.h",
    "graph_def.h",
    "model_file.h",
    "object_graph.h",
    "optimizer_state.h",
    "saved_model.h",
]

tfn_proto_library(
    name = "graph_def_proto",
    srcs = [
        "graph_def.proto",
        "saved_model.proto",
    ],
    visibility = [":__subpackages__"],
)

tfn_library(
    name = "file",
    srcs = [
        "file.cc",
        "folder.cc",
        "foreign_format.cc",
        "load_limits.cc",
    ],
    hdrs = [
        "file.h",
        "folder.h",
        "foreign_format.h",
        "load_limits.h",
    ],
    visibility = ["//core:users"],
    deps = [
        "//core/tensor",
        "@abseil",
    ],
)

tfn_library(
    name = "serialize",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "file.*",
            "folder.*",
            "foreign_format.*",
            "load_limits.*",
            "ops_page.cc",
        ] + _PUBLIC_HEADERS,
    ),
    hdrs = _PUBLIC_HEADERS,
    # Keeps Protocol Buffers out of the sight of those who use this.
    implementation_deps = [
        ":graph_def_proto",
        "//core",
    ],
    precompiled = "protobuf",
    visibility = ["//core:users"],
    deps = [
        ":file",
        "//core/threads",
        "//core/trace",
        "@abseil",
    ],
)

tfn_test(
    name = "serialize_test",
    srcs = glob(["*_test.cc"]),
    env = {"TRACEFN_DEVICE": "/device:REFERENCE:0"},
    deps = [
        ":file",
        ":serialize",
        "//core",
        "//core/trace:testing",
        "@abseil",
    ],
)

tfn_binary(
    name = "ops_page",
    srcs = [
        "file_ops.h",
        "ops_page.cc",
    ],
    precompiled = "protobuf",
    deps = [
        ":graph_def_proto",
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
