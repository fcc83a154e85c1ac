"""Builds with GCC against the unpacked C++ archive, and nothing else of the project."""

import os
import pathlib
import shlex
import shutil
import tarfile

import pytest

from tests.docs.pages import blocks
from tests.install.outside import PROGRAM_OUTPUT, SYSTEM, assert_self_contained, run

HERE = pathlib.Path("tests/install").absolute()
TOOLS = pathlib.Path(os.environ["CMAKE"]).resolve().parent
MANUAL = pathlib.Path("docs/plugins.md")
SQUARE = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "MatMul" input: "x" input: "x" }
"""
C_PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(user C)
find_package(tracefn 0.1 REQUIRED)
add_library(tracefn_example MODULE {root}/share/doc/tracefn/example_plugin.c)
target_link_libraries(tracefn_example PRIVATE tracefn::plugin m)
"""

needs_gcc = pytest.mark.skipif(not shutil.which("g++"), reason="GCC is not installed")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with tarfile.open(os.environ["ARCHIVE"]) as tar:
        tar.extractall(folder, filter="data")
    [unpacked] = folder.iterdir()
    return unpacked.rename(folder / "moved")


@pytest.fixture(scope="module")
def with_cmake(tmp_path_factory):
    """Variables that add the pinned CMake and Ninja to the system's programs."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ("cmake", "ninja"):
        (folder / name).symlink_to(TOOLS / name)
    path = f"{folder}:{SYSTEM['PATH']}"
    return {"PATH": path, "CMAKE_GENERATOR": "Ninja", "CC": "gcc", "CXX": "g++"}


def build(project, folder, root, with_cmake):
    run("cmake", "-S", project, "-B", folder, f"-DCMAKE_PREFIX_PATH={root}", **with_cmake)
    run("cmake", "--build", folder, **with_cmake)


def pkg_config(root, name):
    path = str(root / "lib/pkgconfig")
    return shlex.split(run(TOOLS / "pkgconf", "--cflags", "--libs", name, PKG_CONFIG_PATH=path))


def test_it_needs_only_the_system(root):
    assert_self_contained(root)


@needs_gcc
def test_the_library_exports_only_the_api(root):
    symbols = run("nm", "-DCj", "--defined-only", root / "lib/tracefn/libtracefn.so").splitlines()
    assert any(symbol.startswith("tracefn::matmul(") for symbol in symbols)
    assert not [symbol for symbol in symbols if "tracefn::" not in symbol]


@needs_gcc
def test_a_cmake_project_and_the_command(root, with_cmake, tmp_path):
    build(HERE, tmp_path, root, with_cmake)
    assert run(tmp_path / "program", cwd=tmp_path) == PROGRAM_OUTPUT
    assert "[64 125]" in run(root / "bin/tracefn", "run", tmp_path / "cube.pb", "-i", "[4, 5]")


@needs_gcc
def test_pkg_config(root, tmp_path):
    run("g++", "-std=c++20", HERE / "program.cc", *pkg_config(root, "tracefn"), cwd=tmp_path)
    assert run(tmp_path / "a.out", cwd=tmp_path) == PROGRAM_OUTPUT


@needs_gcc
def test_the_sdk_example_by_the_manuals_steps(root, with_cmake, tmp_path):
    [steps] = [code for code in blocks(MANUAL, "sh") if code.startswith("cmake ")]
    report = run("bash", "-ec", steps, cwd=root, TRACEFN_STRICT_PLACEMENT="0", **with_cmake)
    assert "\n0 failures" in report and "MATMUL:0" in report

    model = tmp_path / "square.pbtxt"
    model.write_text(SQUARE)
    command = [root / "bin/tracefn", "run", model, "-i", "[[1, 2], [3, 4]]", "--explain"]
    text = run(*command, TRACEFN_PLUGIN_PATH=root / "build", TRACEFN_DEVICE="/device:MATMUL:0")
    assert "[7 10]" in text and "[15 22]" in text and "plain products: 1" in text


@needs_gcc
def test_a_plugin_in_a_cmake_project_that_has_no_cpp(root, with_cmake, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(C_PROJECT.format(root=root))
    build(tmp_path, tmp_path, root, with_cmake)
    assert "EXAMPLE:0" in run(root / "bin/tracefn", "devices", TRACEFN_PLUGIN_PATH=tmp_path)


@needs_gcc
def test_a_plugin_from_pkg_config_conforms(root, tmp_path):
    source, plugin = root / "share/doc/tracefn/example_plugin.c", tmp_path / "libtracefn_example.so"
    run("gcc", "-shared", "-fPIC", source, *pkg_config(root, "tracefn-plugin"), "-lm", "-o", plugin)
    report = run(
        root / "bin/tracefn-conformance",
        f"--plugin={plugin}",
        "--filter=tanh",
        TRACEFN_STRICT_PLACEMENT="0",
    )
    assert "\n0 failures" in report
