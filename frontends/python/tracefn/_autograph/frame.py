"""Steers one call of a converted function through its tensor conditions.

A jump under a tensor condition cannot be taken, as the other branch has yet to be traced. It
is noted in `Frame.jumps`, and ends the branch. What follows the `if` then goes into the other
branch, which stays open to the end of the enclosing region. Where only some paths of a branch
have jumped, what follows is guarded by a new condition on the flag.
"""

from __future__ import annotations

import dataclasses
import functools
import types
from typing import Any, NamedTuple

from tracefn._autograph.handlers import Block, Handled
from tracefn._staging import context as contexts
from tracefn._staging import flags, holders, scope
from tracefn._staging.branches import Branches
from tracefn._staging.context import refuse
from tracefn._staging.flags import Flag
from tracefn._staging.forms import UNUSED
from tracefn._staging.numbers import Number
from tracefn._staging.scope import Slot

ALL_VARIABLES = -1
ALL_FLAGS = ("skipping", "leaving", "returned", "proceeding")


class Jump(BaseException):
    """Abandons a path that has jumped. It never reaches the user's handlers."""


class Jumps(NamedTuple):
    """The jumps that the path so far has taken."""

    skipping: Flag = False  # `continue`, `break` or `return`.
    leaving: Flag = False  # `break` or `return`.
    returned: Flag = False
    proceeding: Flag = False  # The test of a `while` has held.
    value: Any = UNUSED  # What was returned.
    # The variables that are live where the jumps land.
    on_continue: int = 0
    on_break: int = 0
    on_return: int = 0

    def needs(self, live: int) -> int:
        """The variables that the path needs, at a point where `live` ones are."""
        jumped = self.on_continue | self.on_break | self.on_return
        return jumped if self.skipping is True else jumped | live


NO_JUMPS = Jumps()


@dataclasses.dataclass
class Open:
    """Branches, or the Loop whose body is being traced."""

    construct: Any
    first: Jumps = NO_JUMPS  # Those of the first branch.
    guarded: Jumps | None = None  # Those from before, if the first branch only skips.


class Frame:
    """The open branches and loops of one call, and the jumps that the present path has taken.

    Sets of variables are bit masks over the closure of `cells`. Those in `outer` are nonlocal, and
    those in `always` are live everywhere.
    """

    def __init__(
        self, cells: types.FunctionType, outer: int, always: int, writes_globals: bool
    ) -> None:
        self._cells = cells
        self.outer = outer
        self._always = always
        self._writes_globals = writes_globals
        self.open: list[Open] = []
        self.loops: list[Any] = []
        self.jumps = NO_JUMPS
        self.completed: Flag = True  # The loop that has just ended did so without `break`.
        self.result: Any = None
        context = contexts.thread.context
        if context is not None:
            for index, cell in enumerate(cells.__closure__ or ()):
                if not outer >> index & 1:
                    context.made(cell)
            if context.journals and (outer or writes_globals):
                self.record(outer)

    @functools.cached_property
    def slots(self) -> list[Slot]:
        names, cells = self._cells.__code__.co_freevars, self._cells.__closure__ or ()
        return [Slot(holders.Cell(*each), None) for each in zip(cells, names, strict=True)]

    @functools.cached_property
    def bits(self) -> dict[int, int]:
        """By the id of a cell."""
        return {id(slot.holder.target): 1 << index for index, slot in enumerate(self.slots)}

    def selected(self, variables: int) -> list[Slot]:
        variables &= (1 << len(self.slots)) - 1
        slots = []
        while variables:
            slots.append(self.slots[(variables & -variables).bit_length() - 1])
            variables &= variables - 1
        return slots

    def record(self, variables: int) -> None:
        """Call this in a new branch or body that may set these variables."""
        context = contexts.current()
        for slot in self.selected(variables):
            context.record(slot.holder.target, slot.holder)
        if self._writes_globals:
            context.record(self._cells.__globals__)

    def check_aliases(self, live: int, place: str) -> None:
        """Call this when variables may have been given copies of containers."""
        context = contexts.current()
        if context.originals:
            values = {id(value): value for value in (slot.get() for slot in self.selected(live))}
            for key, value in values.items():
                if any(id(each) in values for each in context.originals.get(key, ())):
                    context.forbid_changes(value, place)

    def __enter__(self) -> Frame:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        if error is None or self.close(0, self._always, error, ()) is not None:
            return False
        self.result = self.jumps.value
        return True

    def if_(self, live: int, assigned: int, pinned: bool) -> Chain:
        return Chain(self, live, assigned, pinned)

    def region(self, live: int) -> Region:
        return Region(self, live)

    def try_(self, live: int, handled: Handled, suspends: bool) -> Region:
        return _Try(self, live, handled, suspends)

    def finally_(self, live: int, block: Block) -> Region:
        return _Finally(self, live, block)

    def return_(self, value: Any, live: int) -> Any:
        if not self.open:
            return value
        self.jumps = Jumps(True, True, True, value=value, on_return=live)
        raise Jump

    def break_(self, live: int) -> None:
        if len(self.open) > self.loops[-1].depth:
            self.loops[-1].has_broken = True
            self.jumps = Jumps(True, True, on_break=live)
            raise Jump

    def continue_(self, live: int) -> None:
        if len(self.open) > self.loops[-1].depth:
            self.jumps = Jumps(True, on_continue=live)
            raise Jump

    def resume(self) -> None:
        """Makes what follows run only on the paths that have not jumped."""
        jumps = self.jumps
        if jumps.skipping is True:
            raise Jump
        if isinstance(jumps.skipping, Number):
            known: Any = {
                name: True for name in ALL_FLAGS if getattr(jumps, name) is jumps.skipping
            }
            self.skip_if(jumps.skipping, jumps._replace(**known))

    def skip_if(self, condition: Number, skipped: Jumps) -> None:
        """Opens a branch for what follows. Where that is skipped, the jumps are `skipped`."""
        branches = Branches(contexts.current(), condition)
        self.open.append(Open(branches, skipped, self.jumps))
        branches.next()
        self.record(ALL_VARIABLES)
        self.jumps = NO_JUMPS

    def close(
        self,
        depth: int,
        live: int,
        error: BaseException | None,
        wanted: tuple[str, ...] = ALL_FLAGS,
    ) -> BaseException | None:
        """Merges the branches above `depth`, and the flags that are `wanted`.

        Returns the `error` that ended the last of them, unless the graph has taken it over.
        """
        if isinstance(error, Jump):
            error = None
        try:
            if error is not None:
                self.jumps = NO_JUMPS
                if contexts.thread.context is not None:
                    contexts.thread.context.explain(error)
                if not scope.is_raised_by_user(error):
                    self.abandon(depth, error)
            while len(self.open) > depth:
                if error is not None:
                    scope.fail_unless(contexts.current(), False, error)
                self._merge(self.open.pop(), live, error is not None, wanted)
                error = None
        except BaseException as failure:
            self.abandon(depth, failure)
            raise
        return error

    def abandon(self, depth: int, error: BaseException) -> None:
        """Drops the branches above `depth`. The trace fails even if `error` is caught."""
        while len(self.open) > depth:
            self.open.pop().construct.abandon()
            context = contexts.current()
            context.failure = context.failure or error

    def _merge(self, entry: Open, live: int, failed: bool, wanted: tuple[str, ...]) -> None:
        first, second, bits = entry.first, self.jumps, self.bits
        masks = first.needs(live), second.needs(live)

        def needs(slot: Slot, index: int) -> bool:
            bit = bits.get(id(slot.holder.target))
            return not (failed and index) and (bit is None or bool(masks[index] & bit))

        # A flag that the guarded code leaves unset is the same as before it.
        kept = {
            name: getattr(entry.guarded, name)
            for name in wanted
            if entry.guarded is not None and not failed and getattr(second, name) is False
        }
        if "skipping" not in wanted:  # The next merge must still know if no path goes on.
            kept["skipping"] = first.skipping is True and (failed or second.skipping is True)
        names = [name for name in wanted if name not in kept] + ["value"]
        pairs = [(getattr(first, x), UNUSED if failed else getattr(second, x)) for x in names]
        merged = entry.construct.merge(pairs, needs, "the returned value")
        self.check_aliases(live, entry.construct.place)
        self.jumps = Jumps(
            **kept,
            **dict(zip(names, merged, strict=True)),
            on_continue=first.on_continue | second.on_continue,
            on_break=first.on_break | second.on_break,
            on_return=first.on_return | second.on_return,
        )


class Chain:
    """An `if` with its `elif` and `else`. It is entered once for each of them."""

    def __init__(self, frame: Frame, live: int, assigned: int, pinned: bool) -> None:
        self._frame = frame
        self._live = live
        self._assigned = assigned
        self._pinned = pinned
        self.undecided = True  # Whether the next clause is reached.
        self._running: int | None = None  # The depth of the condition whose body is running.
        self._unmerged: int | None = None  # That of the first which must end with the statement.

    def test(self, value: Any, is_last: bool) -> bool:
        condition = flags.truth(value)
        if isinstance(condition, bool):
            self.undecided = not (condition or is_last)
            return condition
        if self._pinned:
            refuse(
                "a generator cannot yield, return, break or continue under a tensor condition. "
                "Collect the values in a list."
            )
        frame = self._frame
        self.undecided, self._running = not is_last, len(frame.open)
        frame.open.append(Open(Branches(contexts.current(), condition)))
        frame.record(self._assigned)
        return True

    def otherwise(self) -> bool:
        reached, self.undecided = self.undecided, False
        return reached

    def __enter__(self) -> Chain:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        if self._running is None and self._unmerged is None:
            return False
        frame = self._frame
        if self._running is not None:
            depth, self._running = self._running, None
            outermost = depth if self._unmerged is None else self._unmerged
            try:
                error = frame.close(depth + 1, self._live, error)
                if error is not None and not scope.is_raised_by_user(error):
                    frame.abandon(outermost, error)
                    return False
                self._start_other_branch(depth, error)
            except BaseException as failure:
                frame.abandon(outermost, failure)
                raise
            error = None
        if self._unmerged is None or (self.undecided and error is None):
            return True
        depth, self._unmerged, self.undecided = self._unmerged, None, False
        if frame.close(depth, self._live, error) is not None:
            return False
        frame.resume()
        return True

    def _start_other_branch(self, depth: int, error: BaseException | None) -> None:
        frame = self._frame
        if error is not None:
            frame.open.pop().construct.fail(error)
            return
        entry = frame.open[depth]
        entry.first, frame.jumps = frame.jumps, NO_JUMPS
        entry.construct.next()
        stays_open = entry.first.skipping is True
        frame.record(ALL_VARIABLES if stays_open else self._assigned)
        if not stays_open and self._unmerged is None:
            self._unmerged = depth


class Region:
    """The body of a `with`, or a part of a `try`. No branch stays open beyond it."""

    def __init__(self, frame: Frame, live: int) -> None:
        self._frame = frame
        self._live = live
        self._depth = len(frame.open)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        return self._frame.close(self._depth, self._live, error) is None


class _Try(Region):
    """A body with handlers. One that `suspends` has a `yield`, and may never come to its end."""

    def __init__(self, frame: Frame, live: int, handled: Handled, suspends: bool) -> None:
        super().__init__(frame, live)
        context = contexts.thread.context
        self._handled, self._block = handled, Block()
        self._handlers = [] if context is None or suspends else context.handlers
        self._handlers.append(handled)

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        try:
            has_ended = super().__exit__(kind, error, traceback)
        finally:
            self._handlers.pop()
        if has_ended:
            self._block.check_handlers(self._handled)
        return has_ended


class _Finally(Region):
    """A `finally`, which runs even on paths that have jumped. `block` is the rest of the `try`."""

    def __init__(self, frame: Frame, live: int, block: Block) -> None:
        super().__init__(frame, live)
        self._block = block

    def __enter__(self) -> None:
        self._block.end()
        self._pending, self._frame.jumps = self._frame.jumps, NO_JUMPS

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        if not super().__exit__(kind, error, traceback):
            return False
        if self._frame.jumps.skipping is not False:
            refuse(
                "`return`, `break` and `continue` cannot leave a `finally` block under a tensor "
                "condition. Move the jump to after the `try` statement."
            )
        self._block.check_exit("the `finally` of this `try`")
        self._frame.jumps = self._pending
        return True
