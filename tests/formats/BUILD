load("//tools/build:defs.bzl", "tfn_py_test")

tfn_py_test(
    name = "files_test",
    srcs = [
        "limits_test.py",
        "loading_test.py",
        "pickles_test.py",
        "real_files_test.py",
        "refusals_test.py",
        "stored_arguments_test.py",
        "stored_test.py",
    ],
    data = [
        "pickled.py",
        "pickled_arguments.py",
        "programs.py",
        "text_graphs.py",
        "//frontends/cli:testing.py",
        "//frontends/cli:tracefn",
    ] + glob(["0.*/**"]),
    env = {"TRACEFN_COMMAND": "$(rootpath //frontends/cli:tracefn)"},
    deps = ["//frontends/python:tracefn"],
)
