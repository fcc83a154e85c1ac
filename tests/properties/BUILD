load("//tests/vulkan:defs.bzl", "lavapipe_test")

[lavapipe_test(
    name = name,
    timeout = "long",
    data = glob(
        ["*.py"],
        exclude = ["*_test.py"],
    ),
    deps = ["//frontends/python:tracefn"],
) for name in [
    "agreement_test",
    "bad_data_test",
]]
