load("//tools/build:defs.bzl", "tfn_py_test")

tfn_py_test(
    name = "custom_gradients_test",
    srcs = ["custom_gradients_test.py"],
    data = [
        "agreement.py",
        "custom_gradients.py",
    ],
    deps = ["//frontends/python:tracefn"],
)

# Needs an interpreter with TensorFlow, as in .ci/run: --test_env=PEER_PYTHON=...
tfn_py_test(
    name = "tensorflow_test",
    size = "medium",
    srcs = [
        "tensorflow_test.py",
        "training_test.py",
    ],
    data = [
        "agreement.py",
        "cases.py",
        "peer.py",
        "tensorflow_peer.py",
        "training.py",
    ],
    tags = ["manual"],
    deps = ["//frontends/python:tracefn"],
)

tfn_py_test(
    name = "ops_test",
    size = "medium",
    srcs = ["ops_test.py"],
    data = [
        "ops_peer.py",
        "peer.py",
        "rows.py",
        "signatures.py",
    ] + glob(["tables/*.py"]),
    tags = ["manual"],
    deps = ["//frontends/python:tracefn"],
)

tfn_py_test(
    name = "checkpoint_test",
    size = "medium",
    srcs = ["checkpoint_test.py"],
    data = [
        "checkpoint_peer.py",
        "peer.py",
    ],
    tags = ["manual"],
    deps = ["//frontends/python:tracefn"],
)

tfn_py_test(
    name = "dataflow_test",
    size = "medium",
    srcs = ["dataflow_test.py"],
    data = [
        "dataflow_peer.py",
        "dataflow_programs.py",
        "peer.py",
    ],
    tags = ["manual"],
    deps = ["//frontends/python:tracefn"],
)

tfn_py_test(
    name = "saving_test",
    size = "medium",
    srcs = ["saving_test.py"],
    data = [
        "agreement.py",
        "custom_gradients.py",
        "peer.py",
        "saving_cases.py",
        "saving_peer.py",
    ],
    tags = ["manual"],
    deps = ["//frontends/python:tracefn"],
)

test_suite(
    name = "with_peers",
    tags = ["manual"],
    tests = [
        ":checkpoint_test",
        ":dataflow_test",
        ":ops_test",
        ":saving_test",
        ":tensorflow_test",
    ],
)
