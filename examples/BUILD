load("//tools/build:defs.bzl", "tfn_binary", "tfn_plugins_beside")

# A program finds the plugins that lie beside it.
tfn_plugins_beside(name = "plugins")

[tfn_binary(
    name = name,
    srcs = [name + ".cc"],
    data = [":plugins"],
    visibility = ["//tests/examples:__pkg__"],
    deps = ["//frontends/cpp:tracefn"],
) for name in [
    "quickstart",
    "serve_digits",
    "train_classifier",
]]

filegroup(
    name = "scripts",
    srcs = glob(["*.py"]),
    visibility = ["//tests:__subpackages__"],
)
