"""Run-time checks on Python numbers, which leave loops and branches compiled whole.

An assertion is a step on the host, so a check that fails only sets a bit in an int64, its fault
word. Branches and loops pass the word out, and a loop stops once it is not 0. It is asserted
before the next write, print or callback, or else at the end of the call.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
import threading
from collections.abc import Callable
from typing import NamedTuple

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._values import dtypes

_LAST_BIT = 62


class Fault(NamedTuple):
    """A way in which an operation on numbers goes wrong."""

    error: type[Exception] | None  # What Python raises, or None if it goes on.
    text: str


class _Check(NamedTuple):
    file: str
    line: int
    fault: Fault

    def emit(self, holds: Tensor) -> None:
        error, text = self.fault
        text = text if error is None else f"{error.__name__}: {text}"
        _core.assert_at(self.file, self.line, holds, [text], error is None)


# It stands for all the checks that come after the bits have run out.
_ANY = Fault(None, "a Python number overflows or is divided by zero, here or further on")


@dataclasses.dataclass
class Level:
    """The checks of one trace that have not been asserted yet."""

    trace: int  # As in `_core.position`.
    earlier: tuple[Tensor, ...] = ()  # The words of the traces around it.
    word: Tensor | None = None
    bits: int = 0  # The bits that may be set in `word`.

    def own_word(self) -> Tensor:
        return _core.convert(0, dtypes.int64) if self.word is None else self.word

    def earlier_word(self) -> Tensor:
        return functools.reduce(operator.or_, self.earlier or [_core.convert(0, dtypes.int64)])

    def words(self) -> tuple[Tensor, ...]:
        return self.earlier if self.word is None else (*self.earlier, self.word)


class Faults:
    """The checks of one traced call. `on_error` is told of each error that Python might raise."""

    def __init__(self, on_error: Callable[[type[Exception], str], None]) -> None:
        self.on_error = on_error
        self.levels = [Level(_core.position()[0])]  # Of the open traces, outermost first.
        self._bits: dict[_Check, int] = {}  # The bit of each check in the fault word.

    def current(self) -> Level:
        """The level of the current trace, or an empty one if staging did not open that trace."""
        trace = _core.position()[0]
        return self.levels[-1] if trace and self.levels[-1].trace == trace else Level(trace)

    def add(self, word: Tensor, bits: int) -> None:
        level = self.current()
        level.word = word if level.word is None else level.word | word
        level.bits |= bits
        if level is not self.levels[-1]:
            self.settle(level)

    def bit(self, check: _Check) -> int:
        if check not in self._bits and len(self._bits) <= _LAST_BIT:
            index = len(self._bits)
            self._bits[check if index < _LAST_BIT else check._replace(fault=_ANY)] = 1 << index
        return self._bits.get(check, 1 << _LAST_BIT)

    def settle(self, level: Level) -> None:
        """Asserts the checks of `level`, whose trace must be the current one."""
        word, bits = level.word, level.bits
        level.word, level.bits = None, 0
        if word is not None:
            # With all conditions first, no segment is needed between two assertions.
            tests = [(check, (word & bit) == 0) for check, bit in self._bits.items() if bit & bits]
            for check, holds in tests:
                check.emit(holds)


class _Thread(threading.local):
    faults: Faults | None = None


thread = _Thread()


def require(holds: Tensor | None, fault: Fault) -> None:
    """Makes the call fail unless the bool scalar `holds`. None is for an op that checks itself."""
    faults, check = thread.faults, _Check(*_core.source_line(), fault)
    if faults is not None and fault.error is not None:
        faults.on_error(fault.error, f"{check.file}:{check.line}")
    if holds is None:
        return
    if faults is None:
        check.emit(holds)
    else:
        bit = faults.bit(check)
        faults.add(ops.where(holds, 0, _core.convert(bit, dtypes.int64)), bit)


def settle() -> None:
    """Asserts the checks of the current trace. The core calls this before each visible effect."""
    if thread.faults is not None:
        thread.faults.settle(thread.faults.current())
