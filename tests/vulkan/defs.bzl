"""Tests that use lavapipe.py."""

load("//tools/build:defs.bzl", "tfn_py_test")

LOADER = "@vulkan//:lib/libvulkan.so.1"

def lavapipe_test(name, data = [], **kwargs):
    """Runs pytest on <name>.py, with what `tests.vulkan.lavapipe` needs."""
    tfn_py_test(
        name = name,
        size = "medium",
        srcs = [name + ".py"],
        data = data + [
            "//tests/vulkan:lavapipe.py",
            "//tests/vulkan:libmock_loader.so",
            LOADER,
        ],
        env = {
            "MOCK_LOADER": "$(rootpath //tests/vulkan:libmock_loader.so)",
            "VULKAN_LOADER": "$(rootpath %s)" % LOADER,
        },
        **kwargs
    )
