load("//tools/build:defs.bzl", "tfn_binary", "tfn_plugin", "tfn_plugins_beside", "tfn_py_test", "tfn_test")

VARIANTS = [
    "Sound",
    "ShortTable",
    "LongTable",
    "NextMajor",
    "NoTable",
    "NoRun",
    "NoMemoryFunctions",
    "NoDevice",
    "BadType",
    "Queued",
]

[tfn_plugin(
    name = variant,
    testonly = True,
    srcs = ["tiny_plugin.c"],
    local_defines = ["VARIANT=k" + variant],
    deps = ["//core/plugin:abi"],
) for variant in VARIANTS]

tfn_binary(
    name = "libNoPlugin.so",
    testonly = True,
    srcs = ["no_plugin.c"],
    linkshared = True,
)

tfn_plugins_beside(
    name = "example",
    plugins = ["//plugins/example:tracefn_example"],
)

tfn_test(
    name = "plugin_test",
    srcs = ["plugin_test.cc"],
    data = VARIANTS + [
        ":example",
        ":libNoPlugin.so",
    ],
    deps = [
        "//core/program:program_builder",
        "//core/runtime:devices",
        "//core/runtime:executable",
        "//core/tensor",
    ],
)

tfn_py_test(
    name = "placement_test",
    srcs = ["placement_test.py"],
    data = ["//plugins/example:tracefn_example"],
    deps = ["//frontends/python:tracefn"],
)
