"""Local files and folders, with the errors of `tf.errors`."""

from __future__ import annotations

import codecs
import contextlib
import errno
import functools
import os
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from tracefn import _core, errors
from tracefn._ops import build
from tracefn._values import dtypes
from tracefn._values.scopes import init_scope

__all__ = [
    "GFile",
    "copy",
    "exists",
    "get_registered_schemes",
    "glob",
    "isdir",
    "join",
    "listdir",
    "makedirs",
    "mkdir",
    "remove",
    "rename",
    "rmtree",
    "stat",
    "walk",
]

_ERRORS: dict[int | None, type[errors.OpError]] = {
    getattr(errno, name): kind
    for names, kind in {
        "ENOENT": errors.NotFoundError,
        "EEXIST": errors.AlreadyExistsError,
        "EACCES EPERM EROFS": errors.PermissionDeniedError,
        "EISDIR ENOTDIR ENOTEMPTY EBUSY EPIPE ETXTBSY": errors.FailedPreconditionError,
        "ENOSPC EDQUOT EMFILE ENFILE ENOMEM": errors.ResourceExhaustedError,
        "EINVAL ENAMETOOLONG ESPIPE": errors.InvalidArgumentError,
        "EXDEV": errors.UnimplementedError,
    }.items()
    for name in names.split()
}


@contextlib.contextmanager
def _translated(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"{error.filename or path}: {error.strerror or error}"
        raise _ERRORS.get(error.errno, errors.UnknownError)(None, None, message) from None


def _local(path: Any) -> str:
    text = os.fsdecode(path).removeprefix("file://")
    scheme, found, _ = text.partition("://")
    if found and scheme.isalnum():
        message = f"{text}: only local files can be used, and not the scheme {scheme!r}"
        raise errors.UnimplementedError(None, None, message)
    return text


class GFile:
    """An open file. `mode` is "r", "w" or "a", with "+" and "b" as for `open`.

    Text is UTF-8, and is read without a byte-order mark. A line of it ends in LF even where the
    file has CRLF. Sizes and places count bytes.
    """

    def __init__(self, name: Any, mode: str = "r") -> None:
        self._access = mode.replace("b", "")
        if self._access not in ("r", "w", "a", "r+", "w+", "a+"):
            message = f'`mode` must be "r", "w" or "a", with "+" or "b", but is {mode!r}'
            raise errors.InvalidArgumentError(None, None, message)
        self._name, self._mode, self._path = name, mode, _local(name)
        self._decoder = None if "b" in mode else codecs.getincrementaldecoder("utf-8-sig")()
        self._closed = False
        if self._access != "r":
            self.tell()

    @functools.cached_property
    def _file(self) -> IO[bytes]:
        """As in TensorFlow, a file to be read need not exist before that."""
        return open(self._path, self._access + "b")

    def _call(self, method: str, *args: Any) -> Any:
        if self._closed:
            raise errors.FailedPreconditionError(None, None, f"{self._path} is closed")
        try:
            return getattr(self._file, method)(*args)
        except OSError:
            with _translated(self._path):
                raise

    def _read(self, method: str, size: int) -> Any:
        if not self.readable():
            raise errors.PermissionDeniedError(None, None, f"{self._path} is not open for reading")
        while True:
            data = self._call(method, size)
            if self._decoder is None:
                return data
            text = self._decoder.decode(data, final=not data or size < 0)
            if text or not data:
                return text

    @property
    def name(self) -> Any:
        """The path, as it was given."""
        return self._name

    @property
    def mode(self) -> str:
        """The mode, as it was given."""
        return self._mode

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
        return self._closed

    def read(self, n: int | None = -1) -> Any:
        """Up to `n` bytes, or all that are left."""
        return self._read("read", -1 if n is None else n)

    def readline(self) -> Any:
        """The next line, with its ending. It is empty at the end."""
        line = self._read("readline", -1)
        return f"{line[:-2]}\n" if self._decoder and line.endswith("\r\n") else line

    def readlines(self) -> list[Any]:
        """The lines that are left."""
        return list(self)

    def write(self, file_content: Any) -> None:
        """Writes text or bytes, in either mode."""
        if not self.writable():
            raise errors.PermissionDeniedError(None, None, f"{self._path} is not open for writing")
        self._call(
            "write", file_content.encode() if isinstance(file_content, str) else file_content
        )

    def seek(self, offset: int, whence: int = 0) -> int:
        """Moves to `offset` from the start (0), the present place (1) or the end (2)."""
        if self._decoder:
            self._decoder.reset()
        return self._call("seek", offset, whence)

    def tell(self) -> int:
        """The present place."""
        return self._call("tell")

    def size(self) -> int:
        """The length of the file."""
        self.flush()
        return stat(self._path).length

    def seekable(self) -> bool:
        """True."""
        return True

    def readable(self) -> bool:
        """Whether the mode allows reading."""
        return self._access not in ("w", "a")

    def writable(self) -> bool:
        """Whether the mode allows writing."""
        return self._access != "r"

    def flush(self) -> None:
        """Passes what has been written on to the system."""
        if self.writable() and not self._closed:
            self._call("flush")

    def close(self) -> None:
        """Writes what is left."""
        self._closed = True
        if "_file" in vars(self):
            with _translated(self._path):
                self._file.close()

    def __del__(self) -> None:
        self.close()

    def __enter__(self) -> GFile:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> GFile:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration


class _Statistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def get_registered_schemes() -> list[str]:
    """What may stand before "://" in a path."""
    return ["", "file"]


def join(path: Any, *paths: Any) -> str:
    """As `os.path.join`, giving a string."""
    return os.path.join(os.fsdecode(path), *map(os.fsdecode, paths))


def exists(path: Any) -> bool:
    """Whether there is a file or a folder."""
    return os.path.exists(_local(path))


def isdir(path: Any) -> bool:
    """Whether there is a folder."""
    return os.path.isdir(_local(path))


def stat(path: Any) -> _Statistics:
    """Its `length`, `mtime_nsec` and `is_directory`."""
    with _translated(path):
        about = os.stat(_local(path))
    return _Statistics(about.st_size, about.st_mtime_ns, isdir(path))


def glob(pattern: Any) -> list[str]:
    """The sorted paths that match a shell's pattern, or any of a list of them."""
    patterns = [pattern] if isinstance(pattern, (str, bytes, os.PathLike)) else pattern
    with init_scope():
        given = _core.convert([os.fsencode(_local(each)) for each in patterns], dtypes.string)
        return [os.fsdecode(each) for each in build.matching_files(given).numpy()]


def listdir(path: Any) -> list[str]:
    """The sorted names in a folder."""
    if not isdir(path):
        raise errors.NotFoundError(None, None, f"there is no folder {os.fsdecode(path)}")
    with _translated(path):
        return sorted(os.listdir(_local(path)))


def walk(
    top: Any, topdown: bool = True, onerror: Callable[[Exception], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`, in order of name, and into links to folders."""
    top = os.fsdecode(top)
    try:
        names = listdir(top)
    except errors.NotFoundError as error:
        if onerror is not None:
            onerror(error)
        return
    folders: list[str] = []
    files: list[str] = []
    for name in names:
        (folders if isdir(join(top, name)) else files).append(name)
    if topdown:
        yield top, folders, files
    for name in folders:
        yield from walk(join(top, name), topdown, onerror)
    if not topdown:
        yield top, folders, files


def _make(make: Callable[[str], None], path: Any) -> None:
    if exists(path) and not isdir(path):
        raise errors.FailedPreconditionError(None, None, f"{os.fsdecode(path)} is not a folder")
    with _translated(path), contextlib.suppress(FileExistsError):
        make(_local(path) or ".")


def mkdir(path: Any) -> None:
    """Makes a folder, unless it exists."""
    _make(os.mkdir, path)


def makedirs(path: Any) -> None:
    """Makes a folder and those above it, unless they exist."""
    _make(os.makedirs, path)


def remove(path: Any) -> None:
    """Removes a file."""
    with _translated(path):
        os.remove(_local(path))


def rmtree(path: Any) -> None:
    """Removes a folder with all that is in it, or a file. It follows no link."""
    import shutil  # It is slow to import.

    if not isdir(path) or os.path.islink(_local(path)):
        return remove(path)
    with _translated(path):
        shutil.rmtree(_local(path))


def _transfer(move: Callable[[str, str], Any], src: Any, dst: Any, overwrite: bool) -> None:
    if not overwrite and exists(dst):
        message = f"{os.fsdecode(dst)} exists already. Give overwrite=True to replace it."
        raise errors.AlreadyExistsError(None, None, message)
    with _translated(dst):
        move(_local(src), _local(dst))


def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Copies a file's bytes to the file `dst`."""
    import shutil

    _transfer(shutil.copyfile, src, dst, overwrite)


def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Moves a file or a folder, within its file system."""
    _transfer(os.replace, src, dst, overwrite)
