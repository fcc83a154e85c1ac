load("//tools/build:defs.bzl", "tfn_plugin")

exports_files(["example.c"])

tfn_plugin(
    name = "tracefn_example",
    srcs = ["example.c"],
    linkopts = ["-lm"],
    visibility = ["//visibility:public"],
    deps = ["//core/plugin:abi"],
)

alias(
    name = "example",
    actual = ":tracefn_example",
    visibility = ["//visibility:public"],
)
