load("//tools/build:defs.bzl", "tfn_binary", "tfn_plugins_beside")
load("//tools/packaging:archive.bzl", "tfn_archive")
load(":defs.bzl", "lavapipe_test")

exports_files(["lavapipe.py"])

tfn_binary(
    name = "libmock_loader.so",
    testonly = True,
    srcs = ["mock_loader.cc"],
    linkopts = ["-ldl"],
    linkshared = True,
    visibility = ["//tests:__subpackages__"],
    deps = [
        "@vulkan//:headers",
        "@vulkan//:spirv_headers",
    ],
)

tfn_plugins_beside(name = "plugins")

tfn_binary(
    name = "benchmark",
    srcs = ["benchmark.cc"],
    # It only builds graphs.
    copts = ["-O0"],
    data = [":plugins"],
    precompiled = None,
    deps = ["//frontends/cpp:tracefn"],
)

tfn_archive(
    name = "bundle",
    out = "tracefn-vulkan.tar.gz",
    contents = {
        "run_bundle.sh": "run",
        ":benchmark": "./",
        ":plugins": "./",
        "//tests/conformance": "./",
    },
    folder = "tracefn-vulkan",
)

[lavapipe_test(
    name = name,
    data = data,
    deps = deps,
) for name, data, deps in [
    (
        "accuracy_test",
        [],
        ["//frontends/python:tracefn"],
    ),
    (
        "bundle_test",
        [":tracefn-vulkan.tar.gz"],
        [],
    ),
    (
        "conformance_test",
        [
            "//plugins/vulkan",
            "//tests/conformance",
        ],
        [],
    ),
    (
        "faults_test",
        [],
        ["//frontends/python:tracefn"],
    ),
    (
        "programs_test",
        ["//tests/benchmarks:workloads.py"],
        ["//frontends/python:tracefn"],
    ),
]]
