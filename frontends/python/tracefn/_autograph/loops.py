"""Steers a loop of a converted function.

A loop object is iterated over by a Python `for`, and the user's body runs each time it yields:
once for each iteration of a Python loop, and once for each pass over a tensor loop.
"""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Callable, Generator, Iterator, MutableMapping, MutableSequence, Sized
from typing import Any, NamedTuple

from tracefn import _core
from tracefn._autograph import sequences
from tracefn._autograph.frame import NO_JUMPS, Frame, Jump, Jumps, Open
from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._staging import containers, control_flow, flags, holders, scope
from tracefn._staging import context as contexts
from tracefn._staging.context import here, refuse
from tracefn._staging.flags import Flag
from tracefn._staging.forms import UNUSED, Shape, cover, sizes_of
from tracefn._staging.holders import ABSENT
from tracefn._staging.loop import FirstIterationDiffers, Loop, Use, unset_reason
from tracefn._staging.numbers import Number
from tracefn._staging.scope import Slot
from tracefn._values import nests
from tracefn._values.shape import TensorShape

_MAX_PEELED = 2  # Iterations that are traced ahead of a loop, for its state to settle.
_MAX_GUARDED = 1000  # Iterations over an iterator that a tensor condition may have left.
_MUTABLE = (MutableSequence, MutableMapping)
Steps = Generator[Any, None, None]


@dataclasses.dataclass
class LoopOptions:
    """The arguments of `set_loop_options`."""

    parallel_iterations: Any = None
    swap_memory: Any = None
    maximum_iterations: Any = None
    shape_invariants: Any = None

    def shape(self, _: Any, leaf: Any) -> Shape:
        """The widest that is declared for `leaf`, which several variables may share."""
        shapes = [sizes_of(shape) for value, shape in self.declared.values() if value is leaf]
        return functools.reduce(cover, shapes) if shapes else sizes_of(TensorShape(leaf.shape))

    @functools.cached_property
    def declared(self) -> dict[tuple[int, nests.Path], tuple[Any, TensorShape]]:
        """Each tensor in `shape_invariants` with its shape, by its entry and its path in that."""
        found = {}
        for index, (value, shapes) in enumerate(self.shape_invariants or ()):
            leaves = dict(nests.leaves_with_paths(value, expand=True))
            for path, shape in control_flow.declared_shapes(shapes, value).items():
                found[index, path] = leaves[path], shape
        return found


def _ensure_shape(value: Tensor, shape: TensorShape) -> None:
    ops.ensure_shape(value, shape)


class _Analysis(NamedTuple):
    """What the analysis found. The first fields are masks of variables."""

    live_at_top: int
    live_in_body: int
    live_at_end: int  # Where the loop ends without a jump.
    assigned: int
    has_else: bool
    pinned: bool  # It may suspend a generator, and so stays a Python loop.
    options: Callable[[], LoopOptions] | None


class _Statement:
    def __init__(self, frame: Frame, analysis: _Analysis) -> None:
        self._frame = frame
        self._analysis = analysis
        self.depth = len(frame.open)
        self.has_broken = False  # On any path that was traced.
        self._error: BaseException | None = None  # What the user's code has just raised.
        self._options = LoopOptions()
        self._control: dict[str, Any] = {"count": 0}

    def __enter__(self) -> None:
        self._frame.loops.append(self)

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        frame = self._frame
        frame.loops.pop()
        if error is None or isinstance(error, Jump):
            return True
        if len(frame.open) > self.depth and scope.is_raised_by_user(error):
            self._error = error
            return True
        frame.close(self.depth, 0, error)
        return False

    def __iter__(self) -> Iterator[Any]:
        frame = self._frame
        try:
            yield from self._run()
        except Exception as error:
            frame.abandon(self.depth, error)
            raise
        may_skip_else = self._analysis.has_else and self.has_broken
        wanted = ("returned", "leaving") if may_skip_else else ("returned",)
        raised = frame.close(self.depth, self._analysis.live_at_end, self._error, wanted)
        if raised is not None:
            raise raised
        jumps, frame.jumps = frame.jumps, NO_JUMPS
        frame.completed = flags.negated(jumps.leaving) if may_skip_else else True
        if jumps.returned is not False:
            returned = jumps.returned
            frame.jumps = Jumps(
                returned, returned, returned, value=jumps.value, on_return=jumps.on_return
            )
            frame.resume()

    def _run(self) -> Steps:
        raise NotImplementedError

    def _step(self) -> Steps:
        """Runs one iteration of a staged loop, and updates `_control`."""
        raise NotImplementedError

    def _has_next(self) -> Flag:
        """Whether the loop goes on, by `_control` and the flag in it for `break`."""
        raise NotImplementedError

    def _is_certain(self) -> bool | None:
        """What `_has_next` will give, if that is known now."""
        raise NotImplementedError

    @property
    def _live_between(self) -> int:
        """The variables that are live between two steps."""
        raise NotImplementedError

    def _has_ended(self) -> bool:
        return self._error is not None or self._frame.jumps.leaving is True

    def _end_iteration(self, depth: int) -> None:
        frame = self._frame
        if len(frame.open) > depth or frame.jumps is not NO_JUMPS:
            wanted = ("leaving", "returned")
            self._error = frame.close(depth, self._analysis.live_at_top, self._error, wanted)
            frame.jumps = frame.jumps._replace(skipping=frame.jumps.leaving, on_continue=0)

    def _proceeds(self) -> Flag:
        limit = self._options.maximum_iterations
        within = True if limit is None else flags.truth(self._control["count"] < limit)
        return flags.both(self._has_next(), within)

    def _check_shapes(self) -> None:
        """Requires the variables in `shape_invariants` to have their shapes now."""
        if (
            not self._options.shape_invariants
            or self._analysis.options is None
            or self._has_ended()
        ):
            return
        for key, (value, shape) in self._analysis.options().declared.items():
            # A shape may be written in terms of a variable, so it is the one from before the loop.
            _, shape = self._options.declared.get(key, (None, shape))
            if not isinstance(value, Tensor) or value.shape.is_subtype_of(shape):
                continue
            if not shape.is_compatible_with(value.shape):
                refuse(
                    f"a variable of this loop has the shape {value.shape}, but its entry in "
                    f"`shape_invariants` is {shape}. Put None there for the sizes that change."
                )
            # After a `break`, a variable that is not read again holds nothing of use.
            check = functools.partial(_ensure_shape, value, shape)
            control_flow.cond(self._frame.jumps.leaving, lambda: None, check)

    def _guard(self) -> bool:
        """Puts the rest of the loop under the condition that it goes on. False if it does not."""
        self._control["leaving"] = self._frame.jumps.leaving
        stops = flags.negated(self._proceeds())
        if isinstance(stops, Number):
            self._frame.skip_if(stops, self._frame.jumps)
        return stops is not True

    def _stage(self) -> Steps:
        if self._analysis.options is not None:
            self._options = self._analysis.options()
            self._check_shapes()
        peeled = 0
        while not self._has_ended() and self._is_certain() is not False:
            runs = bool(self._is_certain()) and self._options.maximum_iterations is None
            if self._frame.jumps.leaving is not False:
                if not self._guard():
                    return
                runs = True
            control = self._control
            try:
                yield from self._emit(runs, peeled < _MAX_PEELED)
                return
            except FirstIterationDiffers:
                self._control, self._error, self._frame.jumps = control, None, NO_JUMPS
            if not runs and not self._guard():
                return
            peeled += 1
            yield from self._step()
            self._check_shapes()
            self._control["count"] += 1

    def _emit(self, runs: bool, may_peel: bool) -> Steps:
        """Traces the loop. `runs` says that its body is sure to run at least once."""
        frame, analysis, context, place = self._frame, self._analysis, contexts.current(), here()
        control = self._control = {**self._control, "leaving": False, "returned": False}
        context.made(control)
        loop, steering = Loop(context, place), holders.Items(control)
        for key in control:
            loop.expect(Slot(steering, key))
        assigned = analysis.assigned & ~frame.outer
        owners = collections.Counter(id(slot.get()) for slot in frame.selected(self._live_between))
        unset = 0
        for slot in frame.selected(assigned & self._live_between):
            if slot.get() is ABSENT:
                unset |= frame.bits[id(slot.holder.target)]
            elif not isinstance(slot.get(), _MUTABLE) or owners[id(slot.get())] == 1:
                loop.expect(slot, self._options.shape)
        jumps = NO_JUMPS

        def use(slot: Slot) -> Use:
            if slot.holder.target is control:
                return Use.AFTER if slot.key == "value" else Use.STRICTLY
            bit = frame.bits.get(id(slot.holder.target))
            if bit is None or bit & self._live_between & ~unset:
                return Use.ANYWHERE
            if bit & self._live_between:
                return Use.AFTER if runs and bit & jumps.needs(analysis.live_at_end) else Use.NEVER
            return Use.AFTER if bit & jumps.needs(0) else Use.NEVER

        while True:
            loop.open()
            frame.open.append(Open(loop))
            frame.record(analysis.assigned)
            frame.check_aliases(self._live_between, place)
            for slot in frame.selected(assigned & (unset | ~self._live_between)):
                context.lose(slot.holder, None, unset_reason(place, slot))
            yield from self._step()
            self._check_shapes()
            frame.open.pop()
            if self._has_ended():
                loop.abandon()
                raise FirstIterationDiffers
            jumps, frame.jumps = frame.jumps, NO_JUMPS
            self._steer(jumps)
            if loop.close(use, may_peel):
                break
        loop.emit(self._proceeds, runs)
        frame.check_aliases(analysis.live_at_end, place)
        leaving = control["leaving"]
        returned = leaving if jumps.returned is jumps.leaving else control["returned"]
        value = control.get("value", UNUSED)
        frame.jumps = jumps._replace(
            skipping=leaving, leaving=leaving, returned=returned, proceeding=False, value=value
        )

    def _steer(self, jumps: Jumps) -> None:
        """Hands what a pass has decided to the next iteration."""
        control = self._control
        if self._options.maximum_iterations is not None:
            control["count"] += 1
        if jumps.leaving is not False:
            control["leaving"] = jumps.leaving
        if jumps.returned is not False:
            control["value"] = jumps.value
            if jumps.returned is not jumps.leaving:
                control["returned"] = jumps.returned


class While(_Statement):
    """A `while`. It yields for the test and for the body. The graph carries the test's result."""

    def __init__(self, frame: Frame, is_harmless: bool, *analysis: Any) -> None:
        super().__init__(frame, _Analysis(*analysis))
        self._is_harmless = is_harmless
        self._tested: Flag = False
        self.testing = False

    def test(self, value: Any) -> None:
        self._tested = flags.truth(value)

    def _run(self) -> Steps:
        yield from self._test()
        while self._control["holds"] is True:
            yield from self._step()
            self._control["count"] += 1
        if self._control["holds"] is not False:
            if self._analysis.pinned:
                refuse("a generator cannot yield or jump in a loop with a tensor condition")
            yield from self._stage()

    def _step(self) -> Steps:
        depth = len(self._frame.open)
        yield self
        self._end_iteration(depth)
        yield from self._test()

    def _test(self) -> Steps:
        frame, depth, self._tested = self._frame, len(self._frame.open), False
        if not self._has_ended():
            if not self._is_harmless:
                frame.resume()
            self.testing = True
            yield self
            self.testing = False
        if len(frame.open) > depth:
            frame.jumps = Jumps(proceeding=self._tested)
            self._error = frame.close(depth, self._live_between, self._error)
            holds, frame.jumps = frame.jumps.proceeding, frame.jumps._replace(proceeding=False)
        else:
            holds = flags.both(flags.negated(frame.jumps.leaving), self._tested)
        self._control["holds"] = holds

    def _has_next(self) -> Flag:
        return self._control["holds"]

    def _is_certain(self) -> bool | None:
        holds = self._control["holds"]
        known = _core.static_value(flags.predicate(holds)) if isinstance(holds, Number) else holds
        return None if known is None else bool(known)

    @property
    def _live_between(self) -> int:
        return self._analysis.live_in_body | self._analysis.live_at_end


class For(_Statement):
    """A `for`. It is staged over a tensor or a tensor range, and else runs as Python's."""

    def __init__(self, frame: Frame, items: Any, *analysis: Any) -> None:
        super().__init__(frame, _Analysis(*analysis))
        self._items = items
        self.item: Any = None

    def _run(self) -> Steps:
        sequence = None if self._analysis.pinned else sequences.staged(self._items)
        if sequence is None:
            yield from self._iterate()
            return
        self._sequence = sequence
        self._control["position"] = sequence.start()
        yield from self._stage()

    def _iterate(self) -> Steps:
        frame, items, guarded = self._frame, self._items, 0
        context = contexts.thread.context
        if context is not None:
            containers.check_iterator(context, items)
        for self.item in items:
            if frame.jumps.leaving is not False:
                guarded += 1
                self._check_unrolling(guarded)
                frame.resume()
            yield self
            self._end_iteration(self.depth)
            if self._has_ended():
                return

    def _check_unrolling(self, guarded: int) -> None:
        items = self._items
        if guarded > _MAX_GUARDED and not isinstance(items, Sized):
            refuse(
                f"this loop over a Python {type(items).__name__} ends on a tensor condition, so "
                f"it is traced for all items, and there are over {_MAX_GUARDED}. Use `while`."
            )
        if guarded == 1 and isinstance(items, Iterator):
            reason = (
                f"the loop at {here()} left this iterator on a tensor condition, so its position "
                "is not known while tracing. Index a tensor instead."
            )
            contexts.current().spent[id(items)] = items, reason

    def _step(self) -> Steps:
        depth, position = len(self._frame.open), self._control["position"]
        self.item = self._sequence.item(position)
        yield self
        self._end_iteration(depth)
        self._control["position"] = self._sequence.advance(position)

    def _has_next(self) -> Flag:
        has = functools.partial(self._sequence.has, self._control["position"])
        leaving = self._control["leaving"]
        if self._sequence.is_stream and leaving is not False:  # To ask would compute an element.
            return flags.truth(control_flow.cond(leaving, lambda: False, has))
        remains = flags.truth(has())
        return flags.both(flags.negated(leaving), remains)

    def _is_certain(self) -> bool | None:
        length = self._sequence.known_length
        return None if length is None else length > self._control["count"]

    @property
    def _live_between(self) -> int:
        return self._analysis.live_at_top
