"""Packs files, with copies of the libraries that they need. archive.bzl writes the manifest.

Usage: make_archive.py MANIFEST ARCHIVE
"""

import hashlib
import json
import pathlib
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile

# What every Linux has, and what must be the process's one copy.
SYSTEM = re.compile(r"(ld-linux-x86-64|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+))\.so")
# A fixed time, so that equal inputs give equal bytes. Zip files have none before 1980.
TIME = 946684800


def is_linked(path: pathlib.Path) -> bool:
    """Whether the file is a program or a shared library."""
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


class Relocator:
    """Copies programs and libraries so that they depend on the system and on each other alone."""

    def __init__(self, patchelf: str, strip: str, libraries: list[str]) -> None:
        self._patchelf = patchelf
        self._strip = strip
        self._folders = [pathlib.Path(library).parent for library in libraries]

    def copy(self, source: pathlib.Path, to: pathlib.Path) -> None:
        """Copies `source`, and all that it needs into `libs` beside the copy."""
        run_path = [pathlib.Path(part) for part in self._ask("--print-rpath", source).split(":")]
        folders = [folder for folder in run_path if folder.is_absolute()] + self._folders
        subprocess.run([self._strip, "--strip-unneeded", "-o", to, source], check=True)
        self._redirect(to, to.parent / "libs", "$ORIGIN/libs", folders)

    def _redirect(
        self, file: pathlib.Path, libs: pathlib.Path, run_path: str, folders: list[pathlib.Path]
    ) -> None:
        renames = []
        for needed in self._ask("--print-needed", file).split():
            if not SYSTEM.match(needed):
                renames += ["--replace-needed", needed, self._vendor(needed, libs, folders)]
        if renames:
            self._ask(*renames, file)
        # Unlike removing the old path, this also wipes its text.
        # Only this older kind of path lets the loader go on to that of the program. A Python from
        # conda then gives its own libstdc++, which PyTorch needs if it is imported later.
        self._ask("--force-rpath", "--set-rpath", run_path, file)

    def _vendor(self, needed: str, libs: pathlib.Path, folders: list[pathlib.Path]) -> str:
        """Copies a library under a name that no other build of it in the process can have."""
        found = [folder / needed for folder in folders if (folder / needed).exists()]
        if not found:
            sys.exit(f"{needed} is needed, and is in none of {', '.join(map(str, folders))}")
        digest = hashlib.sha256(found[0].read_bytes()).hexdigest()[:8]
        copy = libs / f"{needed.partition('.so')[0]}-{digest}.so"
        if not copy.exists():
            libs.mkdir(exist_ok=True)
            subprocess.run([self._strip, "--strip-unneeded", "-o", copy, found[0]], check=True)
            self._ask("--set-soname", copy.name, copy)
            self._redirect(copy, libs, "$ORIGIN", folders)
        return copy.name

    def _ask(self, *arguments: str | pathlib.Path) -> str:
        return subprocess.check_output([self._patchelf, *arguments], text=True).strip()


def write_tar(root: pathlib.Path, archive: str) -> None:
    """Packs what is under `root`, without this machine's owners, times or umask."""

    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if member.mode & 0o100 else 0o644
        return member.replace(mtime=TIME, mode=mode, uid=0, gid=0, uname="", gname="", deep=False)

    with (
        tarfile.open(archive, "w:gz", compresslevel=6)
        if archive.endswith(".gz")
        else tarfile.open(archive, "w")
    ) as tar:
        for top in sorted(root.iterdir()):
            tar.add(top, top.name, filter=plain)


def main(manifest_path: str, archive: str) -> None:
    """Writes the archive."""
    manifest = json.loads(pathlib.Path(manifest_path).read_text())
    relocator = Relocator(manifest["patchelf"], manifest["strip"], manifest["libraries"])
    with tempfile.TemporaryDirectory() as folder:
        root = pathlib.Path(folder)
        for name in [*manifest["members"], *manifest["links"]]:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
        for name, path in manifest["members"].items():
            source, copy = pathlib.Path(path), root / name
            if is_linked(source):
                relocator.copy(source, copy)
            else:
                shutil.copyfile(source, copy)
            # Bazel marks all that it builds as executable.
            if copy.read_bytes().startswith((b"\x7fELF", b"#!")):
                copy.chmod(0o755)
        for name, target in manifest["links"].items():
            (root / name).symlink_to(target)
        write_tar(root, archive)


if __name__ == "__main__":
    main(*sys.argv[1:])
