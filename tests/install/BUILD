load("//tools/build:defs.bzl", "tfn_binary", "tfn_plugin", "tfn_py_test")

exports_files(["CMakeLists.txt"])

# These two are here so that they are linted. The tests build them in other ways.
tfn_binary(
    name = "program",
    srcs = ["program.cc"],
    tags = ["manual"],
    deps = ["//frontends/cpp:tracefn"],
)

tfn_plugin(
    name = "tracefn_idle",
    srcs = ["sdk_plugin.cc"],
    tags = ["manual"],
    deps = ["//core/plugin:sdk"],
)

tfn_py_test(
    name = "archive_test",
    srcs = ["archive_test.py"],
    data = [
        "CMakeLists.txt",
        "outside.py",
        "program.cc",
        "sdk_plugin.cc",
        "//tools/packaging:archive",
        "@packaging_tools//:bin/cmake",
    ],
    env = {
        "ARCHIVE": "$(rootpath //tools/packaging:archive)",
        "CMAKE": "$(rootpath @packaging_tools//:bin/cmake)",
    },
)
