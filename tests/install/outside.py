"""Runs programs as a stranger would: with none of the build's environment."""

import pathlib
import re
import subprocess

SYSTEM = {"PATH": "/usr/bin:/bin", "TRACEFN_STRICT_PLACEMENT": "1"}
PROGRAM_OUTPUT = "[8 27] [12 27]\n[8 27]\nnot found: 1\n"


def run(*command, cwd=None, env=SYSTEM, **more):
    done = subprocess.run(command, cwd=cwd, env=env | more, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_self_contained(root):
    """Each program and library under `root` finds all it needs there or in the system."""
    files = [path for path in root.rglob("*") if path.is_file() and not path.is_symlink()]
    linked = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert linked
    for path in linked:
        listing = run("ldd", path)
        assert "not found" not in listing, listing
        for found in re.findall(r"=> (.*) \(0x", listing):
            library = pathlib.Path(found).resolve()
            assert library.is_relative_to(root.resolve()) or re.match(
                r"(/usr)?/lib(64)?/(.*/)?lib(c|m|gcc_s|stdc\+\+|dl|pthread|rt)[.-]", str(library)
            ), f"{path} loads {library}"
