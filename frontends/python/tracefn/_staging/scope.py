"""One branch, or one pass through a loop's body: a graph, and the changes to Python's state."""

from __future__ import annotations

import contextlib
import dis
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from tracefn import _core
from tracefn._ops import adapters
from tracefn._staging import faults, holders, text
from tracefn._staging.chosen import ChosenVariable
from tracefn._staging.context import Context, Unusable
from tracefn._staging.holders import ABSENT, Holder, Slots
from tracefn._staging.numbers import Number, kind_of
from tracefn._values import nests, origins

SlotId = tuple[int, Any]
_RAISE = dis.opmap["RAISE_VARARGS"]


class Slot(NamedTuple):
    """A place that holds a value: a variable, an attribute, or an item."""

    holder: Holder
    key: Any

    @property
    def id(self) -> SlotId:
        return self.holder.id, self.key

    def get(self) -> Any:
        return self.holder.get(self.key)

    def __str__(self) -> str:
        return self.holder.describe(self.key)


def is_symbolic(value: Any) -> bool:
    """Whether any part of a nest is decided when the graph runs."""
    return any(
        _core.is_symbolic(leaf)
        or isinstance(leaf, (Number, ChosenVariable, Unusable, _core.TensorArray))
        for _, leaf in nests.leaves_with_paths(value, expand=True, sort=False)
    )


def _is_data(value: Any) -> bool:
    return kind_of(value) is not None or isinstance(value, str) or is_symbolic(value)


def is_side_effect(context: Context, slot: Slot, old: Any, new: Any) -> bool:
    """Whether a change that cannot be staged fills in an outside object, as a cache is filled."""
    if not context.is_outside(slot.holder) or new is ABSENT:
        return False
    return old is ABSENT or (old is None and not _is_data(new))


class Scope:
    """Traces into a new graph and journals changes to Python's objects, until `close`."""

    def __init__(self, context: Context, name: str) -> None:
        self._context = context
        self._variables = _core.variables_created()
        self._changes: list[tuple[Holder, list[Any], Slots, Slots]] = []
        self.changed: dict[SlotId, Slot] = {}
        self.trace = _core.Trace(name)
        earlier = context.faults.current().words()
        self.trace.__enter__()
        self.faults = faults.Level(_core.position()[0], earlier)
        context.faults.levels.append(self.faults)
        self._is_open = True
        self._journal = context.open_journal()
        self.serial = self._journal.serial

    def close(self) -> None:
        """Finds what has changed, apart from side effects that happen once, while tracing."""
        if not self._is_open:
            return
        # A function that creates variables is traced again, so what built them must stay.
        builds = _core.variables_created() != self._variables
        self._is_open = False
        self._context.journals.pop()
        self._context.faults.levels.pop()
        self.trace.__exit__(None, None, None)
        for holder, before in self._journal.entries.values():
            after = holder.read()
            keys = holder.changed(before, after)
            outside = bool(keys) and self._context.is_outside(holder)
            if outside and isinstance(holder, holders.Elements):
                keys = keys if self._can_stage(holder, before[None], after[None]) else []
            is_local = isinstance(holder, holders.Cell) and not outside
            if (outside or builds) and not is_local:
                plain = {key: after.get(key, ABSENT) for key in keys}
                plain = {key: value for key, value in plain.items() if not is_symbolic(value)}
                if builds:
                    keys = [key for key in keys if key not in plain]
                    before = before | plain
                    self._journal.entries[holder.id] = holder, before
                else:
                    self._note_side_effects(holder, plain)
            if keys:
                self._changes.append((holder, keys, before, after))
                self.changed |= {Slot(holder, key).id: Slot(holder, key) for key in keys}

    def _can_stage(self, holder: Holder, old: list[Any], new: list[Any]) -> bool:
        """An outside list changes its length once, while tracing, unless a call hands it back.

        Even then, other things than numbers, strings and tensors fill it as a cache is filled.
        """
        is_data = all(map(_is_data, new[len(old) :]))
        return len(old) == len(new) or (is_data and self._context.is_handed_back(holder))

    def _note_side_effects(self, holder: Holder, values: Slots) -> None:
        for key, value in values.items():
            if value is not ABSENT:
                self._context.side_effects.setdefault(Slot(holder, key).id, (holder, value))

    @contextlib.contextmanager
    def reopened(self) -> Iterator[None]:
        """Adds ops and checks to its graph, after `close`."""
        self._context.faults.levels.append(self.faults)
        try:
            with self.trace:
                yield
        finally:
            self._context.faults.levels.pop()

    def undo(self) -> None:
        for holder, keys, before, _ in self._changes:
            holder.restore(before, keys)

    def redo(self) -> None:
        for holder, keys, _, after in self._changes:
            holder.restore(after, keys)

    def discard(self) -> None:
        """Closes it and undoes its side effects too, as its code is going to run again."""
        self.close()
        for holder, before in self._journal.entries.values():
            holder.restore(before)


def _innermost(error: BaseException) -> types.TracebackType:
    """Where an error that has been raised came from."""
    entry = error.__traceback__
    assert entry is not None
    while entry.tb_next is not None:
        entry = entry.tb_next
    return entry


def is_raised_by_user(error: BaseException) -> bool:
    """Whether `error` is from a `raise` or an `assert` in the user's code."""
    if not isinstance(error, Exception) or error.__traceback__ is None:
        return False
    last = _innermost(error)
    code = last.tb_frame.f_code
    return code.co_code[last.tb_lasti] == _RAISE and not origins.is_library(
        last.tb_frame.f_globals, code
    )


def fail_unless(context: Context, condition: Any, error: BaseException) -> None:
    """Turns a user's exception into a check in the graph."""
    last = _innermost(error)
    file, line = last.tb_frame.f_code.co_filename, last.tb_lineno
    context.check_uncaught(type(error), f"{file}:{line}")
    is_bare = any(isinstance(each, Number) for each in error.args)
    message = ", ".join(str(text.shown(each)) for each in error.args) if is_bare else str(error)
    data = adapters.assertion_data([f"{type(error).__name__}: {message}"])
    _core.assert_at(file, line, condition, data, False)
