"""Writes all that follows from the ops' records. tools/generate runs it."""

from __future__ import annotations

import pathlib

from tools.api import records, write_cpp, write_python, write_reference

# These hold nothing else.
FOLDERS = ["docs/reference", "frontends/python/tracefn/_ops/generated"]


def files() -> dict[str, str]:
    """The text of each file, by its path from the root."""
    read = records.read()
    writers = write_cpp, write_python, write_reference
    return {path: text for writer in writers for path, text in writer.files(read)}


def present() -> set[str]:
    """The paths of the files that FOLDERS hold."""
    return {str(path) for folder in FOLDERS for path in pathlib.Path(folder).glob("*.*")}


def main() -> None:
    wanted = files()
    for path in present() - wanted.keys():
        pathlib.Path(path).unlink()
    for path, text in wanted.items():
        pathlib.Path(path).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
