"""Mutable state."""

from __future__ import annotations

import weakref
from typing import Any, NoReturn

from tracefn import _core, _pickling, errors
from tracefn._core import Tensor
from tracefn._values.scopes import init_scope
from tracefn._values.shape import TensorShape
from tracefn._values.tensor import array_text

_read = _core.builder("read_variable")
_assign = _core.builder("assign_variable")
_assign_add = _core.builder("assign_add_variable")
_assign_sub = _core.builder("assign_sub_variable")
_scatter_update = _core.builder("scatter_nd_update_variable")
_scatter_add = _core.builder("scatter_nd_add_variable")

_by_id: weakref.WeakValueDictionary[int, Variable] = weakref.WeakValueDictionary()


class Variable(_core.VariableBase):
    """A tensor that can be replaced, which traced functions read and write on each call.

    `initial_value` may be a function that gives it. The shape is fixed, unless `shape` leaves
    sizes open or `validate_shape` is false. Gradient tapes watch a `trainable` variable by
    themselves. `constraint` is a function that optimizers apply after each update.
    """

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        *,
        name: str | None = None,
        dtype: Any = None,
        constraint: Any = None,
        shape: Any = None,
    ) -> None:
        if initial_value is None:
            raise ValueError("a tf.Variable needs an `initial_value`")
        if constraint is not None and not callable(constraint):
            raise ValueError(f"`constraint` must be callable, but is {constraint!r}")
        if shape is None and not validate_shape:
            shape = TensorShape(None)
        initial = _core.convert(
            initial_value() if callable(initial_value) else initial_value, dtype
        )
        name = _core.name_prefix() + (name or "Variable")
        self._adopt(_core.new_variable(initial, name, trainable is None or bool(trainable), shape))
        self._constraint = constraint

    def _adopt(self, handle: Tensor) -> None:
        _core.set_handle(self, handle)
        self._handle = handle
        self._id, self._name, self._trainable = _core.variable_facts(handle)
        self._constraint = None
        _by_id[self._id] = self

    @property
    def name(self) -> str:
        """Such as "Variable:0". Names need not be unique."""
        return f"{self._name}:0"

    @property
    def trainable(self) -> bool:
        """Whether gradient tapes watch it by themselves."""
        return self._trainable

    @property
    def constraint(self) -> Any:
        """The function that optimizers apply to it after each update, or None."""
        return self._constraint

    @property
    def handle(self) -> Tensor:
        """The resource tensor by which graphs refer to it."""
        return self._handle

    @property
    def device(self) -> str:
        """The device whose memory holds its value."""
        return self._snapshot().device

    def read_value(self) -> Tensor:
        """Its value now, which later assignments do not change."""
        return _read(self._handle)

    value = read_value

    def _snapshot(self) -> Tensor:
        with init_scope():
            return self.read_value()

    def _update(self, op: Any, value: Any, name: str | None, read_value: bool, *at: Any) -> Any:
        op(self._handle, *at, _core.convert(value, self.dtype), name)
        return self if read_value else None

    # Updates are always atomic, whatever `use_locking` says.

    def assign(
        self,
        value: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        """Replaces the value, and returns the variable."""
        return self._update(_assign, value, name, read_value)

    def assign_add(
        self,
        delta: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        """Adds `delta`, and returns the variable."""
        return self._update(_assign_add, delta, name, read_value)

    def assign_sub(
        self,
        delta: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        """Subtracts `delta`, and returns the variable."""
        return self._update(_assign_sub, delta, name, read_value)

    def scatter_nd_update(self, indices: Any, updates: Any, name: str | None = None) -> Variable:
        """Replaces the slices at `indices`, and returns the variable."""
        return self._update(_scatter_update, updates, name, True, indices)

    def scatter_nd_add(self, indices: Any, updates: Any, name: str | None = None) -> Variable:
        """Adds to the slices at `indices`, and returns the variable."""
        return self._update(_scatter_add, updates, name, True, indices)

    def __getitem__(self, key: Any) -> _Slice:
        part = _Slice(super().__getitem__(key))
        part._variable, part._key = self, key
        return part

    def _refuse_in_place(self, other: Any) -> NoReturn:
        raise RuntimeError(
            "`variable += value` and the like would bind the name to a tensor and leave the "
            "variable as it is. Use `assign_add`, `assign_sub` or `assign`."
        )

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _refuse_in_place

    def _value_if_any(self) -> Tensor | None:
        """A model that is loaded without all of its checkpoint has variables with no value."""
        try:
            return self._snapshot()
        except errors.FailedPreconditionError:
            return None

    def __reduce__(self) -> _pickling.Reduced:
        own = ("_handle", "_id", "_name", "_trainable")
        state = {name: value for name, value in vars(self).items() if name not in own}
        subclass = None if type(self) is Variable else type(self)
        facts = self.dtype, self.shape.dims, self._name, self._trainable
        return *_pickling.reduced("variable", subclass, self._value_if_any(), *facts), state

    def __repr__(self) -> str:
        facts = f"{self.name!r} shape={self.shape} dtype={self.dtype.name}"
        if _core.is_tracing():
            return f"<tf.Variable {facts}>"
        value = self._value_if_any()
        text = "<unavailable>" if value is None else array_text(value, repr)
        return f"<tf.Variable {facts}, numpy={text}>"


class _Slice(Tensor):
    """What subscripting a variable gives: a tensor that can also assign to that part."""

    _variable: Variable
    _key: Any

    def assign(self, value: Any, name: str | None = None) -> Variable:
        """Sets this part of the variable to `value`, which is broadcast. Returns the variable."""
        variable = self._variable
        _core.assign_item(variable.handle, self._key, _core.convert(value, variable.dtype), name)
        return variable


def _wrap(kind: type[Variable], handle: Tensor) -> Variable:
    variable = kind.__new__(kind)
    variable._adopt(handle)
    return variable


@_pickling.restores("variable")
def _restore(
    subclass: type[Variable] | None,
    value: Tensor | None,
    dtype: Any,
    dims: list[int | None] | None,
    name: str,
    trainable: bool,
) -> Variable:
    shape = TensorShape(dims)
    if value is None:
        return _wrap(subclass or Variable, _core.empty_variable(dtype, shape, name, trainable))
    return _wrap(subclass or Variable, _core.new_variable(value, name, trainable, shape))


def from_handle(handle: Tensor) -> Variable:
    """The Variable that has this handle, or a new one if that was freed."""
    variable = _by_id.get(_core.variable_facts(handle)[0])
    return _wrap(Variable, handle) if variable is None else variable
