"""Builds with GCC against the unpacked C++ archive, and nothing else of the project."""

import os
import pathlib
import shlex
import shutil
import tarfile

import pytest

from tests.install.outside import PROGRAM_OUTPUT, assert_self_contained, run

HERE = pathlib.Path("tests/install").absolute()
TOOLS = pathlib.Path(os.environ["CMAKE"]).resolve().parent

needs_gcc = pytest.mark.skipif(not shutil.which("g++"), reason="GCC is not installed")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with tarfile.open(os.environ["ARCHIVE"]) as tar:
        tar.extractall(folder, filter="data")
    [unpacked] = folder.iterdir()
    return unpacked.rename(folder / "moved")


@pytest.fixture(scope="module")
def built(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    settings = {
        "C_COMPILER": "gcc",
        "CXX_COMPILER": "g++",
        "MAKE_PROGRAM": TOOLS / "ninja",
        "PREFIX_PATH": root,
    }
    flags = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    run(TOOLS / "cmake", "-S", HERE, "-B", folder, "-GNinja", *flags)
    run(TOOLS / "cmake", "--build", folder)
    return folder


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
def test_a_cmake_project_and_the_command(root, built):
    assert run(built / "program", cwd=built) == PROGRAM_OUTPUT
    assert "[64 125]" in run(root / "bin/tracefn", "run", built / "cube.pb", "-i", "[4, 5]")


@needs_gcc
def test_pkg_config(root, tmp_path):
    run("g++", "-std=c++20", HERE / "program.cc", *pkg_config(root, "tracefn"), cwd=tmp_path)
    assert run(tmp_path / "a.out", cwd=tmp_path) == PROGRAM_OUTPUT


@needs_gcc
def test_plugins_from_cmake_load(root, built):
    devices = run(root / "bin/tracefn", "devices", TRACEFN_PLUGIN_PATH=str(built))
    assert "EXAMPLE:0" in devices and "IDLE:0" in devices and "CPU:0" in devices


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
