load("//tools/build:defs.bzl", "tfn_plugins_beside", "tfn_py_extension", "tfn_py_library", "tfn_py_test")

tfn_py_extension(
    name = "tracefn/_core",
    srcs = glob([
        "native/*.cc",
        "native/*.h",
    ]),
    # See native/daemon_threads.cc.
    linkopts = ["-Wl,--wrap=__gxx_personality_v0"],
    deps = [
        "//core",
        "//core:version",
        "//core/files",
        "//core/runtime/inspect",
        "//core/serialize",
        "@abseil",
        "@dlpack",
    ],
)

tfn_plugins_beside(
    name = "plugins",
    directory = "tracefn",
)

SOURCES = glob(
    [
        "tracefn/**/*.py",
        "tracefn/*.pyi",
    ],
    exclude = [
        "tracefn/**/*_test.py",
        "tracefn/**/_testing.py",
    ],
)

# What the wheel installs.
filegroup(
    name = "package_files",
    srcs = SOURCES + [
        "tracefn/py.typed",
        ":plugins",
        ":tracefn/_core",
    ],
    tags = ["python"],
    visibility = ["//tools/packaging:__pkg__"],
)

tfn_py_library(
    name = "tracefn",
    srcs = SOURCES,
    data = [":plugins"],
    visibility = ["//visibility:public"],
    deps = [":tracefn/_core"],
)

tfn_py_test(
    name = "tests",
    size = "medium",
    srcs = glob(
        ["tracefn/**/*_test.py"],
        exclude = ["tracefn/_autograph/property_test.py"],
    ),
    data = glob(["tracefn/**/_testing.py"]),
    deps = [":tracefn"],
)

tfn_py_test(
    name = "property_test",
    size = "medium",
    srcs = ["tracefn/_autograph/property_test.py"],
    deps = [":tracefn"],
)
