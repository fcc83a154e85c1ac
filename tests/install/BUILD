load("//tools/build:defs.bzl", "tfn_binary", "tfn_py_test")

exports_files(["CMakeLists.txt"])

# This is here so that it is linted. The tests build it in other ways.
tfn_binary(
    name = "program",
    srcs = ["program.cc"],
    tags = ["manual"],
    deps = ["//frontends/cpp:tracefn"],
)

tfn_py_test(
    name = "archive_test",
    srcs = ["archive_test.py"],
    data = [
        "CMakeLists.txt",
        "outside.py",
        "program.cc",
        "//:manual",
        "//tests/docs:pages.py",
        "//tools/packaging:archive",
        "@packaging_tools//:bin/cmake",
    ],
    env = {
        "ARCHIVE": "$(rootpath //tools/packaging:archive)",
        "CMAKE": "$(rootpath @packaging_tools//:bin/cmake)",
    },
)
