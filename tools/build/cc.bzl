"""C and C++ rules. The flags are here, not in .bazelrc, so that they hold in any workspace."""

_COPTS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    "-Wno-missing-designated-field-initializers",
    "-Wno-missing-field-initializers",
    "-Wno-unused-parameter",
    "-fvisibility=hidden",
    # Results must not depend on where the compiler chooses to fuse a multiply and an add.
    "-ffp-contract=off",
]

def _cc(rule, copts = [], **kwargs):
    rule(
        conlyopts = ["-std=c11"],
        copts = _COPTS + copts,
        cxxopts = ["-std=c++20", "-fvisibility-inlines-hidden"],
        linkstatic = True,
        **kwargs
    )

def tfn_library(name, **kwargs):
    """A cc_library with the project's flags."""
    _cc(native.cc_library, name = name, **kwargs)

def tfn_binary(name, **kwargs):
    """A cc_binary with the project's flags."""
    _cc(native.cc_binary, name = name, **kwargs)

def tfn_test(name, deps = [], size = "small", **kwargs):
    """A cc_test with the project's flags, GoogleTest, GoogleMock and, unless it has its own, main()."""
    gtest = Label("@googletest//:gtest_main")
    deps = [dep for dep in deps if native.package_relative_label(dep) != gtest]
    _cc(native.cc_test, name = name, deps = deps + [gtest], size = size, **kwargs)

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
        deps = [Label("@protobuf")],
        **kwargs
    )
