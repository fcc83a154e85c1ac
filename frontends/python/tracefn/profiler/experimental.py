"""Records calls, kernels, callbacks and compilation, as a table and as a timeline."""

from __future__ import annotations

import itertools
import os
import time
from typing import Any, NamedTuple

from tracefn import _core, errors
from tracefn._values import drawing
from tracefn._values.paths import path_bytes

__all__ = ["Event", "Profile", "ProfilerOptions", "Trace", "start", "stop"]

_running: Profile | None = None


class ProfilerOptions(NamedTuple):
    """With a `device_tracer_level` of 0, each run on a device is one event, and goes at full speed.

    Recording begins after `delay_ms`. The other two levels change nothing.
    """

    host_tracer_level: int = 2
    python_tracer_level: int = 0
    device_tracer_level: int = 1
    delay_ms: int | None = None


class Event(NamedTuple):
    """One stretch of work. `device`, `source`, `op` and the op's own name `node` may be empty.

    `kind` is "call", "kernel", "host", "callback", "copy", "compile", "trace" or "mark". `thread`
    is a `threading.get_native_id()`, and `start_ns` counts from the start of the profile.
    """

    kind: str
    name: str
    device: str
    source: str
    op: str
    node: str
    thread: int
    start_ns: int
    duration_ns: int


class Profile:
    """Records the work of all threads during a `with` block. `str()` gives its table.

    With a `logdir`, a new folder there gets `trace.json` and `table.txt` when the block ends.
    """

    def __init__(
        self, logdir: str | os.PathLike[str] | None = None, options: ProfilerOptions | None = None
    ) -> None:
        if options is not None and not isinstance(options, ProfilerOptions):
            raise TypeError(f"`options` must be a ProfilerOptions, but is {options!r}")
        self._logdir = os.path.abspath(os.fsdecode(logdir)) if logdir else None
        self._options = options or ProfilerOptions()
        self._native: Any = None

    def __enter__(self) -> Profile:
        global _running
        if self._logdir is not None:
            os.makedirs(self._logdir, exist_ok=True)  # A bad path must show before the work.
        delay_ns = int(max(self._options.delay_ms or 0, 0) * 1_000_000)
        self._native = _core.start_profiler(self._options.device_tracer_level > 0, delay_ns)
        _running = self
        return self

    def __exit__(self, *exception: object) -> None:
        if _running is self:
            stop()

    def events(self) -> list[Event]:
        """Those that have ended so far, by their starts."""
        return [Event(*text, *numbers) for text, *numbers in self._started().events()]

    def table(self, rows: int = 20) -> str:
        """The time by kernel and by source line: the `rows` dearest of each."""
        if rows < 0:
            raise ValueError(f"`rows` cannot be negative, but is {rows}")
        return self._started().table(rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a timeline that Perfetto opens, as Chrome's trace-event JSON."""
        self._started().save(path_bytes(path))

    def __str__(self) -> str:
        return "A profile that has not started" if self._native is None else self.table()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _started(self) -> Any:
        if self._native is None:
            raise RuntimeError("this Profile has not started. Use `with Profile() as profile:`.")
        return self._native


def _new_folder(parent: str) -> str:
    folder = stem = os.path.join(parent, time.strftime("%Y_%m_%d_%H_%M_%S"))
    numbers = itertools.count(1)
    while True:
        try:
            os.makedirs(folder)
            return folder
        except FileExistsError:
            folder = f"{stem}_{next(numbers)}"


def start(
    logdir: str | os.PathLike[str] | None = None, options: ProfilerOptions | None = None
) -> None:
    """Starts a `Profile`. It is an AlreadyExistsError if one is running."""
    Profile(logdir, options).__enter__()


def stop(save: bool = True) -> Profile:
    """Stops the running profile and returns it. If `save`, writes it under its `logdir`."""
    global _running
    profile, _running = _running, None
    if profile is None:
        raise errors.UnavailableError(None, None, "no profiler is running. Call start() first.")
    profile._native.stop()
    if save and profile._logdir is not None:
        folder = _new_folder(profile._logdir)
        profile.save(os.path.join(folder, "trace.json"))
        with open(os.path.join(folder, "table.txt"), "w", encoding="utf-8") as file:
            file.write(profile.table())
    return profile


class Trace:
    """Marks a `with` block in the running profile, if there is one. The timeline shows `kwargs`."""

    def __init__(self, name: str, **kwargs: Any) -> None:
        self._name = name
        self._metadata = kwargs
        self._stopwatches: list[Any] = []

    def set_metadata(self, **kwargs: Any) -> None:
        """Adds what is known only inside the block."""
        self._metadata.update(kwargs)

    def __enter__(self) -> Trace:
        self._stopwatches.append(None if _running is None else _core.Stopwatch())
        return self

    def __exit__(self, *exception: object) -> None:
        if (stopwatch := self._stopwatches.pop()) is not None:
            encode = drawing.name_bytes
            metadata = {encode(key): encode(value) for key, value in self._metadata.items()}
            stopwatch.mark(encode(self._name), metadata)
