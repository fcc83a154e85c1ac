load("//tools/build:defs.bzl", "tfn_plugins_beside", "tfn_py_test", "tfn_test")

tfn_plugins_beside(
    name = "plugins",
    plugins = ["//plugins/xnnpack:tracefn_xnnpack"],
)

tfn_test(
    name = "embedding_test",
    srcs = ["embedding_test.cc"],
    data = [":plugins"],
    deps = ["//frontends/cpp:tracefn"],
)

[
    tfn_py_test(
        name = file.removesuffix(".py"),
        size = "medium",
        srcs = [file],
        data = ["running.py"],
        imports = ["."],
        deps = ["//frontends/python:tracefn"],
    )
    for file in glob(["*_test.py"])
]
