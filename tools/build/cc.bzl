"""C and C++ rules."""

load(":flags.bzl", "COPTS", "CXXOPTS")
load(":precompiled.bzl", "use_precompiled")

def _names(labels, label):
    return Label(label) in [native.package_relative_label(each) for each in labels]

def _precompiled_for(deps):
    if _names(deps, "//core") or _names(deps, "//core/trace"):
        return "core"
    return "abseil" if _names(deps, "@abseil") else "standard"

def _cc(rule, private_deps, copts = [], precompiled = "auto", **kwargs):
    if precompiled == "auto":
        precompiled = _precompiled_for(kwargs.get("deps", []) + kwargs.get("implementation_deps", []))
    cxxopts = CXXOPTS
    if precompiled:
        flags, deps = use_precompiled(precompiled)
        cxxopts += flags
        kwargs[private_deps] = kwargs.get(private_deps, []) + deps
    rule(conlyopts = ["-std=c11"], copts = COPTS + copts, cxxopts = cxxopts, linkstatic = True, **kwargs)

def tfn_library(name, **kwargs):
    """A cc_library with the project's flags.

    `precompiled` names a header of //tools/build/precompiled, or is None where `copts` would not agree with one.
    """
    _cc(native.cc_library, "implementation_deps", name = name, **kwargs)

def tfn_binary(name, **kwargs):
    """A cc_binary with the project's flags."""
    _cc(native.cc_binary, "deps", name = name, **kwargs)

def tfn_test(name, deps = [], size = "small", copts = [], optimized = False, **kwargs):
    """A cc_test with the project's flags, GoogleTest, GoogleMock and, unless it has its own, main().

    Args:
      name: the test's name.
      deps: what it tests.
      size: as for cc_test.
      copts: more flags.
      optimized: whether the test's own code computes enough to be worth optimising.
      **kwargs: the other attributes of cc_test.
    """
    gtest = Label("@googletest//:gtest_main")
    _cc(
        native.cc_test,
        "deps",
        name = name,
        copts = copts + ([] if optimized else ["-O0"]),
        deps = [dep for dep in deps if native.package_relative_label(dep) != gtest] + [gtest],
        precompiled = None if optimized else "googletest",
        size = size,
        **kwargs
    )

def shared_object(name, exports, linkopts = [], **kwargs):
    """A library for dlopen that exports only what the version script `exports` lists."""
    tfn_binary(
        name = name,
        additional_linker_inputs = [exports],
        linkopts = linkopts + ["-Wl,--version-script=$(location %s)" % exports],
        linkshared = True,
        **kwargs
    )

def tfn_proto_library(name, srcs, **kwargs):
    """The C++ classes of .proto files, which import each other by their path from the root."""
    protoc = Label("@protobuf//:protoc")
    stems = [src.removesuffix(".proto") for src in srcs]
    headers = [stem + ".pb.h" for stem in stems]
    sources = [stem + ".pb.cc" for stem in stems]
    root = native.package_relative_label(name).workspace_root or "."
    native.genrule(
        name = name + "_protoc",
        # The compiler is prebuilt, so as a source it needs no second configuration.
        srcs = srcs + [protoc],
        outs = headers + sources,
        cmd = "$(location {protoc}) --proto_path={root} --cpp_out=$(BINDIR)/{root} {srcs}".format(
            protoc = protoc,
            root = root,
            srcs = " ".join(["$(location %s)" % src for src in srcs]),
        ),
        visibility = ["//visibility:private"],
    )
    tfn_library(
        name = name,
        srcs = sources,
        hdrs = headers,
        copts = ["-w"],
        precompiled = "abseil",
        deps = [Label("@protobuf")],
        **kwargs
    )
