"""How a Python value passes through a branch or a loop as tensors."""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._staging import arithmetic, chosen, faults, numbers
from tracefn._staging.chosen import ChosenVariable, TensorOrNumber
from tracefn._staging.context import Unusable, current
from tracefn._staging.holders import ABSENT, Marker
from tracefn._staging.numbers import Number
from tracefn._staging.tensor_array import TensorArray
from tracefn._values import dtypes, layouts, nests
from tracefn._values.composites import CompositeTensor, are_alike
from tracefn._values.dtypes import DType
from tracefn._values.indexed_slices import IndexedSlices
from tracefn._values.shape import TensorShape
from tracefn._values.variable import Variable

Shape = tuple[int | None, ...] | None
UNUSED = Marker("an unused value")  # What a path gives for a value that it never reads.


class Filler(NamedTuple):
    """An unused tensor that is to have these sizes."""

    sizes: list[int | Tensor]


class Mismatch(Exception):
    """Two values cannot be one tensor. Its arguments describe them."""


class Tree(NamedTuple):
    """A nest as it was at one moment."""

    value: Any
    parts: dict[Any, Tree] | None = None
    shell: Any = None  # Like `value`, and with the keys that it had.

    @staticmethod
    def of(value: Any, enclosing: tuple[int, ...] = ()) -> Tree:
        if type(value) is Tensor or id(value) in enclosing:
            return Tree(value)
        if isinstance(value, TensorArray):
            return Tree(value, {None: Tree(value._array)})
        parts = nests.children(value, expand=True, sort=False)
        if parts is None:
            return Tree(value)
        shell = nests.rebuild(value, parts) if isinstance(value, Mapping) else value
        enclosing = (*enclosing, id(value))
        trees = {key: Tree.of(part, enclosing) for key, part in parts.items()}
        return Tree(value, trees, shell)

    def rebuild(self, parts: dict[Any, Any]) -> Any:
        if isinstance(self.value, TensorArray):
            return self.value._holding(parts[None])
        result = nests.rebuild(self.shell, parts)
        current().made_with_parts(result)
        return result

    def is_like(self, other: Tree) -> bool:
        """Whether both are containers of one class, with the same keys and facts."""
        if self.parts is None or other.parts is None:
            return False
        if isinstance(self.value, CompositeTensor):
            return are_alike(self.value, other.value)
        return (
            layouts.class_of(self.value) is layouts.class_of(other.value)
            and self.parts.keys() == other.parts.keys()
            and nests.have_same_facts(self.shell, other.shell)
        )

    def covering(self, others: Sequence[Tree]) -> Tree:
        """Itself, but to be rebuilt with only the facts that `others`, which are like it, share."""
        if not isinstance(self.value, CompositeTensor):
            return self
        return self._replace(shell=self.shell._covering(each.shell for each in others))

    @property
    def is_leaf(self) -> bool:
        """Whether it can cross as one tensor, as slices do where they meet another kind."""
        return self.parts is None or isinstance(self.value, IndexedSlices)

    def has_order_of(self, other: Tree) -> bool:
        """For two that are alike: whether their keys are sure to come in one order."""
        if not isinstance(self.value, Mapping):
            return True
        is_known = current().unordered.keys().isdisjoint([id(self.value), id(other.value)])
        return is_known and list(self.shell) == list(other.shell)

    def has_dynamic_items(self) -> bool:
        parts = self.parts.values() if self.parts and type(self.value) is list else ()
        return any(isinstance(part.value, DynamicItems) for part in parts)

    def list_items(self) -> ListItems:
        return ListItems([part.value for part in (self.parts or {}).values()])

    def __str__(self) -> str:
        if self.parts is None or isinstance(self.value, nests.Composite):
            return text_of(self.value)
        return nests.outline(self.value, self.parts)


def text_of(leaf: Any) -> str:
    if leaf is ABSENT or isinstance(leaf, Unusable) and not isinstance(leaf, DynamicItems):
        return "not set"
    if leaf is None:
        return "None"
    if isinstance(leaf, IndexedSlices):
        return f"an IndexedSlices of {leaf.dtype.name}"
    if isinstance(leaf, CompositeTensor):
        return f"a {type(leaf).__name__} of {leaf.dtype.name} and shape {leaf.shape}"
    if isinstance(leaf, Tensor):
        return f"a tensor of {leaf.dtype.name}"
    return f"a Python {(numbers.kind_of(leaf) or type(leaf)).__name__}"


def are_same(first: Any, second: Any) -> bool:
    """Whether two leaves are one object, or equal constants."""
    if first is second:
        return True
    constants = (*numbers.KINDS, str, bytes, range, frozenset, DType, TensorShape, np.generic)
    comparable = type(first) is type(second) and isinstance(first, constants)
    return comparable and repr(first) == repr(second)


class ListItems(NamedTuple):
    """The elements of a list whose length is decided when the graph runs."""

    items: Sequence[Any]


class DynamicItems(Unusable):
    """In a Python list, stands for as many items as the graph appends. It never changes."""

    __slots__ = ("_flow", "_position", "_values", "element")

    def __init__(self, flow: Tensor, element: Form) -> None:
        super().__init__(
            "the length of this list depends on a tensor condition or loop. Such a list can be "
            "appended to, indexed, sliced, looped over with `for`, and given to len, tf.stack or "
            "tf.concat. For anything else, use tf.stack of it."
        )
        self._flow = flow
        self.element = element
        variables = [current().variables[tag] for tag in sorted(element.variables)]
        self._values = [(variable, variable.read_value()) for variable in variables]
        self._position = _core.position()
        current().has_unusable = True

    @property
    def flow(self) -> Tensor:
        """The TensorArray's flow. It holds variables by value, so none may have changed."""
        trace, node = self._position
        if self._values and (_core.position()[0] != trace or _core.first_visible_effect(node)):
            for variable, old in self._values:
                now = variable.read_value()
                same = ops.reduce_all((now == old) | ((now != now) & (old != old)))
                text = (
                    f"the variable {variable.name} has changed since it went into this list, but a "
                    "list of unknown length can hold only its value. Append its `read_value()`."
                )
                _core.assert_at(*_core.source_line(), same, [text], False)
        return self._flow

    @staticmethod
    def of(items: Sequence[Any]) -> DynamicItems:
        """Joins all of a list that has DynamicItems among its members into one."""
        form = Form.of(ListItems(items))
        return form.lift(form.lower(ListItems(items)))[0]

    @property
    def array(self) -> Any:
        return _array_over(self.flow, self.element)

    def read(self, index: Any) -> Any:
        return self.element.lift(self.array.read(index))

    def slice(self, key: Any) -> list[Any]:
        """`items[key]`, as a new list. The elements must have one shape."""
        stacked = self.array.gather(ops.range(self.array.size())[key])
        array = _core.TensorArray(self.element.dtype, 0, True, False, self.element.shape)
        return dataclasses.replace(self.element, role=Role.LIST).lift(array.unstack(stacked).flow)

    def stack(self, dtype: DType | None = None) -> Tensor:
        """The items as one tensor. Python numbers take `dtype`, or else their usual one."""
        kind, stacked = self.element.kind, self.array.stack()
        if kind is None:
            return stacked
        dtype = dtype or numbers.DEFAULT[kind]
        if dtype.is_integer and stacked.dtype != dtype:
            wide = ops.cast(stacked, numbers.EXACT[int])
            operand = arithmetic.Operand(wide, *numbers.bounds_of(stacked.dtype))
            arithmetic.check_fit(operand, dtype, faults.require)
        return ops.cast(stacked, dtype)

    def sum(self) -> Any:
        if self.element.kind is None:
            return ops.reduce_sum(self.array.stack(), 0)
        kind, stacked = numbers.wider(int, self.element.kind), self.array.stack()
        total = ops.reduce_sum(ops.cast(stacked, numbers.EXACT[kind]))
        if kind is int and stacked.dtype == total.dtype:
            estimate = ops.reduce_sum(ops.cast(stacked, numbers.EXACT[float]))
            faults.require(arithmetic.is_near(total, estimate), arithmetic.OVERFLOW)
        return Number(kind, total)


def _array_over(flow: Tensor, element: Form) -> Any:
    return _core.TensorArray.over(flow, element.dtype, True, False, element.shape)


class Role(enum.Enum):
    TENSOR = enum.auto()
    ARRAY = enum.auto()  # The flow of a TensorArray.
    LIST = enum.auto()  # A Python list of unknown length.


@dataclasses.dataclass(frozen=True)
class Form:
    """Describes the tensor that carries a leaf. For an array or a list, it describes an element."""

    dtype: Any  # None for a list that has no element yet.
    shape: Shape
    kind: type | None = None  # Of a Python number.
    is_mixed: bool = False  # On some path it is a Python value of another type.
    role: Role = Role.TENSOR
    array: Any = dataclasses.field(default=None, compare=False)
    # Where unlike arrays meet: whether any may grow, and the shape of all their elements.
    mixture: tuple[bool, Shape] | None = None
    variables: frozenset[int] = frozenset()  # The tags of the variables that it may stand for.
    is_variable: bool = False  # Whether it is a variable on every path.

    @staticmethod
    def of(leaf: Any) -> Form:
        if isinstance(leaf, Tensor):
            is_mixed = isinstance(leaf, TensorOrNumber) or current().stands_for_python(leaf)
            return Form(leaf.dtype, sizes_of(leaf.shape), None, is_mixed)
        if isinstance(leaf, IndexedSlices) and leaf.dense_shape is not None:
            return Form(leaf.dtype, sizes_of(leaf.shape))
        if isinstance(leaf, (Variable, ChosenVariable)):
            tags = leaf.variables if isinstance(leaf, ChosenVariable) else [current().tag(leaf)]
            is_variable = isinstance(leaf, Variable) or leaf.is_variable
            shape = sizes_of(leaf.shape)
            return Form(leaf.dtype, shape, variables=frozenset(tags), is_variable=is_variable)
        if isinstance(leaf, Number):
            return Form(leaf.storage, (), leaf.kind, current().stands_for_python(leaf))
        if kind := numbers.kind_of(leaf):
            small = kind is int and -(2**31) <= leaf < 2**31
            return Form(dtypes.int32 if small else numbers.EXACT[kind], (), kind)
        if isinstance(leaf, (str, bytes)):
            return Form(dtypes.string, (), None, True)
        if isinstance(leaf, (np.ndarray, np.generic)) and leaf.dtype.kind in "biufc":
            return Form(dtypes.as_dtype(leaf.dtype), leaf.shape)
        if isinstance(leaf, _core.TensorArray):
            return Form(leaf.dtype, sizes_of(leaf.flow_shape), role=Role.ARRAY, array=leaf)
        if isinstance(leaf, ListItems):
            forms = [
                each.element if type(each) is DynamicItems else Form.of(each) for each in leaf.items
            ]
            element = functools.reduce(Form.union, forms) if forms else Form(None, None)
            return dataclasses.replace(element, role=Role.LIST)
        raise Mismatch

    def union(self, other: Form) -> Form:
        """The form that holds the values of both."""
        if self.role is not other.role:
            raise Mismatch
        if self.dtype is None or other.dtype is None:
            return other if self.dtype is None else self
        kind, dtype = None, other.dtype if self.kind else self.dtype
        if self.kind and other.kind:
            kind = numbers.wider(self.kind, other.kind)
            dtype = self.dtype if self.dtype == other.dtype else numbers.EXACT[kind]
        elif self.kind or other.kind:
            if not numbers.fits(self.kind or other.kind, dtype):  # type: ignore[arg-type]
                raise Mismatch
        elif self.dtype != other.dtype:
            raise Mismatch
        is_mixed = self.is_mixed or other.is_mixed or self.kind is not other.kind
        shape = cover(self.shape, other.shape)
        variables = self.variables | other.variables, self.is_variable and other.is_variable
        mixture = self._mixture(other)
        return Form(dtype, shape, kind, is_mixed, self.role, self.array, mixture, *variables)

    def _mixture(self, other: Form) -> tuple[bool, Shape] | None:
        if self.array is None or (not self.mixture and self.array.is_like(other.array)):
            return None
        (grows, shape), (other_grows, other_shape) = (
            form.mixture or (form.array.dynamic_size, sizes_of(form.array.element_shape))
            for form in (self, other)
        )
        return grows or other_grows, cover(shape, other_shape)

    @property
    def element(self) -> Form:
        return dataclasses.replace(self, role=Role.TENSOR)

    @property
    def has_tag(self) -> bool:
        """Whether a tag must go with the tensor: see chosen.py."""
        is_tensor = self.role is Role.TENSOR and not self.kind
        return is_tensor and (bool(self.variables) or (self.is_mixed and self.dtype.is_numeric))

    def add_argument(self, trace: Any, name: str) -> Tensor:
        return trace.add_argument(self.dtype, self.shape, self.role is not Role.TENSOR, name)

    def lower(self, leaf: Any) -> Tensor:
        """The tensor for `leaf`, in the current trace. For UNUSED, any tensor of this form."""
        if self.role is not Role.TENSOR:
            if isinstance(leaf, _core.TensorArray):
                return leaf.flow
            return self._lower_items(() if leaf is UNUSED else leaf.items)
        if leaf is UNUSED:
            return ops.zeros([size or 0 for size in self.shape or ()], self.dtype)
        if type(leaf) is Filler:
            return ops.zeros(leaf.sizes, self.dtype)
        if numbers.kind_of(leaf):
            return numbers.as_tensor(leaf, self.dtype)
        return _core.convert(leaf, self.dtype)

    def _lower_items(self, items: Sequence[Any]) -> Tensor:
        first = items[0] if items else None
        if type(first) is DynamicItems and first.element.dtype == self.dtype:
            array, items = _array_over(first.flow, self), items[1:]
        else:
            array = _core.TensorArray(self.dtype, 0, True, False, self.shape)
        for item in items:
            size = array.size()
            if type(item) is DynamicItems:
                stacked = item.stack(self.dtype)
                array = array.scatter(ops.range(size, size + item.array.size()), stacked)
            else:
                array = array.write(size, self.element.lower(item))
        return array.flow

    def lift(self, tensor: Tensor, tag: Tensor | None = None) -> Any:
        """The Python value for a tensor of this form. Without its `tag`, a tensor stays one."""
        if self.mixture:
            grows, shape = self.mixture
            return _core.TensorArray.over(tensor, self.dtype, grows, False, shape)
        if self.role is Role.ARRAY:
            return self.array.with_flow(tensor)
        if self.role is Role.LIST:
            items = [DynamicItems(tensor, self.element)]
            current().made(items)
            return items
        context = current()
        value: Any = tensor
        if self.kind:
            value = Number(self.kind, tensor)
        elif self.variables and tag is not None:
            variables = {each: context.variables[each] for each in sorted(self.variables)}
            value = ChosenVariable(tensor, tag, variables, self.is_variable)
        elif self.is_mixed and (tag is not None or not self.dtype.is_numeric):
            value = TensorOrNumber.of(tensor, tag)
        context.carried[id(value)] = value, self.is_mixed
        return value


TAG = Form(dtypes.int32, ())


def tag_of(leaf: Any) -> int | Tensor:
    """What a leaf is on the path that is being traced: see chosen.py."""
    if isinstance(leaf, Variable):
        return current().tag(leaf)
    if isinstance(leaf, (TensorOrNumber, ChosenVariable, Number)) and leaf.tag is not None:
        return leaf.tag
    return chosen.PYTHON if numbers.kind_of(leaf) else chosen.TENSOR


def common_form(leaves: Sequence[Any], known: Form | None = None) -> Form:
    """The form that holds all `leaves`, and whatever `known` holds."""
    for index, leaf in enumerate(leaves):
        try:
            known = Form.of(leaf) if known is None else known.union(Form.of(leaf))
        except Mismatch:
            raise Mismatch(_text_of_leaf(leaves[0]), _text_of_leaf(leaves[index or -1])) from None
    assert known is not None
    return known


def _text_of_leaf(leaf: Any) -> str:
    if not isinstance(leaf, ListItems):
        return text_of(leaf)
    texts = dict.fromkeys(text_of(each) for each in leaf.items if type(each) is not DynamicItems)
    return f"a list with {' and '.join(texts)} in it" if texts else "a list"


def sizes_of(shape: TensorShape) -> Shape:
    """`shape` as a tuple, or None if its rank is unknown."""
    return None if shape.rank is None else tuple(shape.as_list())


def cover(first: Shape, second: Shape) -> Shape:
    """The most specific shape that both fit."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


def belongs_to(leaf: Any, trace: Any) -> bool:
    """Whether `leaf` would be of no use outside `trace`."""
    if isinstance(leaf, Number):
        return leaf.belongs_to(trace)
    if isinstance(leaf, _core.TensorArray):
        leaf = leaf.flow
    elif isinstance(leaf, ChosenVariable):
        leaf = leaf.snapshot
    return isinstance(leaf, Tensor) and trace.owns(leaf)


Builder = Callable[[], Any]


def export(tree: Tree, trace: Any, output: Callable[[Any], Builder]) -> Builder:
    """Makes an `output` of each leaf that belongs to `trace`. The result rebuilds the nest."""
    if tree.has_dynamic_items():
        return output(tree.list_items())
    if tree.parts is None:
        return output(tree.value) if belongs_to(tree.value, trace) else lambda: tree.value
    builders = {key: export(part, trace, output) for key, part in tree.parts.items()}

    def build() -> Any:
        parts = {key: builder() for key, builder in builders.items()}
        same = all(parts[key] is part.value for key, part in (tree.parts or {}).items())
        if same:
            return tree.value
        result, unordered = tree.rebuild(parts), current().unordered
        if id(tree.value) in unordered:
            unordered[id(result)] = result, unordered[id(tree.value)][1]
        return result

    return build
