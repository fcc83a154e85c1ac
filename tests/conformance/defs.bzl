"""Runs the conformance suite on a plugin."""

load("//tools/build:defs.bzl", "tfn_test")

def conformance_test(name, plugin, args = [], **kwargs):
    """A test that runs the suite on each device of `plugin`, a tfn_plugin target."""
    tfn_test(
        name = name,
        args = ["--plugin=$(rootpath %s)" % plugin] + args,
        data = [plugin],
        deps = [Label(":main")],
        **kwargs
    )
