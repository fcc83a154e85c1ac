load("//tools/build:defs.bzl", "tfn_binary", "tfn_plugins_beside", "tfn_py_test")

# A program finds the plugins that lie beside it.
tfn_plugins_beside(name = "plugins")

EXAMPLES = [
    "quickstart",
    "train_classifier",
]

[tfn_binary(
    name = name,
    srcs = [name + ".cc"],
    data = [":plugins"],
    deps = ["//frontends/cpp:tracefn"],
) for name in EXAMPLES]

tfn_py_test(
    name = "examples_test",
    srcs = ["examples_test.py"],
    data = EXAMPLES,
)

tfn_py_test(
    name = "train_classifier_test",
    srcs = ["train_classifier_test.py"],
    data = ["train_classifier.py"],
    deps = ["//frontends/python:tracefn"],
)
