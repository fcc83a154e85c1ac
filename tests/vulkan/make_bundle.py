"""Packs programs with the toolchain's libraries that they need.

Usage: make_bundle.py ARCHIVE LOADER SCRIPT FILE...; the loader only shows where the toolchain is.
"""

import io
import pathlib
import re
import sys
import tarfile

FOLDER = "tracefn-vulkan"


def relocated(contents: bytes, libraries: pathlib.Path) -> bytes:
    """The program or library, with its run path leading to the bundle's own libraries."""
    old = bytes(libraries) + b"\0"
    return contents.replace(old, b"$ORIGIN/lib".ljust(len(old), b"\0"))


def main(archive: str, loader: str, script: str, *files: str) -> None:
    """Writes the archive."""
    libraries = pathlib.Path(loader).resolve().parent
    members = {"run": pathlib.Path(script).read_bytes()}
    pending = [(path.name, path) for path in map(pathlib.Path, files)]
    while pending:
        name, path = pending.pop()
        if name not in members:
            members[name] = relocated(path.read_bytes(), libraries)
            for needed in re.findall(rb"libabsl_\w+\.so[.\d]*", members[name]):
                pending.append((f"lib/{needed.decode()}", libraries / needed.decode()))
    with tarfile.open(archive, "w:gz", compresslevel=3) as tar:
        for name, contents in sorted(members.items()):
            member = tarfile.TarInfo(f"{FOLDER}/{name}")
            member.size, member.mode = len(contents), 0o755
            tar.addfile(member, io.BytesIO(contents))


if __name__ == "__main__":
    main(*sys.argv[1:])
