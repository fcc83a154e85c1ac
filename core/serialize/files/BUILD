load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

tfn_library(
    name = "files",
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

tfn_test(
    name = "files_test",
    srcs = ["file_test.cc"],
    deps = [
        ":files",
        "@abseil",
    ],
)
