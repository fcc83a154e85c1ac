load("//tools/build:defs.bzl", "tfn_library", "tfn_test")

tfn_library(
    name = "files",
    srcs = [
        "draft.cc",
        "file.cc",
        "folder.cc",
        "foreign_format.cc",
        "load_limits.cc",
        "lock.cc",
        "pinned_file.cc",
    ],
    hdrs = [
        "checksum.h",
        "descriptor.h",
        "draft.h",
        "file.h",
        "folder.h",
        "foreign_format.h",
        "little_endian.h",
        "load_limits.h",
        "lock.h",
        "pinned_file.h",
    ],
    visibility = ["//core:users"],
    deps = [
        "//core/tensor",
        "//core/threads",
        "@abseil",
    ],
)

tfn_test(
    name = "files_test",
    srcs = ["file_test.cc"],
    deps = [
        ":files",
        "//core/threads",
        "@abseil",
    ],
)
