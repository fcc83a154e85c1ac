"""A dataset as a value: its handle, its spec, and the ways to read it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NoReturn

from tracefn import _core, debugging, errors
from tracefn._core import Tensor
from tracefn._data import elements, handles
from tracefn._data.elements import Elements
from tracefn._data.iterator import Iterator, NumpyIterator
from tracefn._data.options import Options
from tracefn._function.function import function
from tracefn._staging import control_flow
from tracefn._staging.context import traceable
from tracefn._staging.streams import Stream
from tracefn._values import nests
from tracefn._values.scopes import Keeper
from tracefn._values.shape import TensorShape, TensorSpec
from tracefn._values.type_spec import TypeSpec

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2


class Readable(nests.Composite, Stream, Keeper):
    """The base of Dataset."""

    _class: ClassVar[Any]  # Dataset.

    _handle: Any  # A tensor, or what stands for one in the signature of a trace.
    _elements: Elements
    _options: Options | None = None

    @classmethod
    def _of(cls, handle: Any, of: Elements, kept: handles.Kept, options: Options | None) -> Any:
        result = object.__new__(cls._class)
        vars(result).update(_handle=handle, _elements=of, _kept=kept, _options=options)
        return result

    @classmethod
    def _make(cls, kind: str, of: Elements, inputs: Sequence[Any], *rest: Any) -> Any:
        """Applies a builder of native/data.cc. `inputs` are its datasets and tensors."""
        sources = [each for each in inputs if isinstance(each, Readable)]
        functions = [each for each in rest if isinstance(each, handles.Traced)]
        kept = handles.union([x._kept for x in sources] + [x._kept for x in functions])
        if _core.is_tracing():
            handles.lend(kept)
        tensors = [each._handle if isinstance(each, Readable) else each for each in inputs]
        handle = _core.dataset_op(kind, tensors, [getattr(each, "native", each) for each in rest])
        options = None
        for own in filter(None, (each._options for each in sources)):
            options = own if options is None else options.merge(own)
        return cls._of(handle, of, kept, options)

    def _components(self) -> Sequence[Any]:
        handles.lend(self._kept)
        return [self._handle]

    def _with_components(self, components: Sequence[Any]) -> Any:
        if components[0] is self._handle:
            return self
        return _holding(components[0], self._elements, self._options)

    def _facts(self) -> tuple[Any, ...]:
        return (self._elements.token,)

    def _stands_for(self, value: Any) -> bool:
        return self._type_spec._stands_for(value)

    @property
    def _type_spec(self) -> DatasetSpec:
        return DatasetSpec(self.element_spec)

    @property
    def element_spec(self) -> Any:
        """The spec of each part of an element."""
        return self._elements.spec

    def __repr__(self) -> str:
        return f"<{type(self).__name__} element_spec={self.element_spec}>"

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: Any) -> Any:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a dataset cannot be pickled. Pickle the function that builds it.")

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        if _core.is_tracing():
            raise TypeError("while tracing, a dataset's length is the tensor `cardinality()`")
        count = int(self.cardinality())
        if count < 0:
            is_endless = count == INFINITE_CARDINALITY
            raise TypeError(f"The dataset {'is infinite' if is_endless else 'length is unknown'}.")
        return count

    def __iter__(self) -> Iterator:
        return Iterator(self._apply("iterator"), self._elements, self._kept)

    def _apply(self, kind: str) -> Tensor:
        if _core.is_tracing():
            handles.lend(self._kept)
        return _core.dataset_op(kind, [self._handle], ())

    def cardinality(self) -> Tensor:
        """The number of elements as an int64 scalar, or INFINITE_ or UNKNOWN_CARDINALITY."""
        return self._apply("cardinality")

    def options(self) -> Options:
        """A copy of the options of this dataset and of those that it is built on."""
        return Options().merge(self._options or Options())

    def as_numpy_iterator(self) -> NumpyIterator:
        """An iterator that gives NumPy's values in place of tensors."""
        if _core.is_tracing():
            raise RuntimeError("as_numpy_iterator works only outside a traced function")
        if any(isinstance(spec, DatasetSpec) for spec in self._elements.leaves):
            raise TypeError("as_numpy_iterator cannot give datasets. Use `flat_map` on them first.")
        return NumpyIterator(iter(self))

    def get_single_element(self, name: str | None = None) -> Any:
        """Its only element. With none or more, it raises tf.errors.InvalidArgumentError."""
        iterator = iter(self)
        debugging.Assert(iterator._has_next(), ["the dataset was empty"])
        element = next(iterator)
        debugging.Assert(~iterator._has_next(), ["the dataset had more than one element"])
        return element

    def reduce(
        self, initial_state: Any, reduce_func: Callable[..., Any], name: str | None = None
    ) -> Any:
        """The state after `state = reduce_func(state, element)` for each element, as one loop."""
        initial = elements.normalized(initial_state)

        def loop() -> Any:
            iterator, step = iter(self), traceable(reduce_func)

            def body(state: Any) -> Any:
                new = step(state, next(iterator))
                return [elements.normalized(tuple(new) if isinstance(new, list) else new)]

            return control_flow.while_loop(lambda _: iterator._has_next(), body, [initial])[0]

        return loop() if _core.is_tracing() else function(loop)()


def _holding(handle: Any, of: Elements, options: Options | None = None) -> Any:
    if isinstance(handle, TensorSpec):
        return DatasetSpec(of.spec)
    is_eager = (
        type(handle) is Tensor and handle.dtype == "variant" and not _core.is_symbolic(handle)
    )
    return Readable._of(handle, of, handles.all_lent() if is_eager else (), options)


class DatasetSpec(nests.Composite, TypeSpec):
    """Describes the datasets whose elements fit `element_spec`."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        if TensorShape(dataset_shape) != TensorShape([]):
            raise errors.UnimplementedError(None, None, "there are no tensors of datasets")
        self._elements = Elements(element_spec)
        self._key = self._elements.token

    @property
    def value_type(self) -> Any:
        """The class of what it describes."""
        return Readable._class

    @property
    def element_spec(self) -> Any:
        """The spec of each part of an element."""
        return self._elements.spec

    @staticmethod
    def from_value(value: Any) -> DatasetSpec:
        """The spec of a dataset."""
        return value._type_spec

    def _serialize(self) -> tuple[Any, ...]:
        return self.element_spec, TensorShape([])

    @property
    def _component_specs(self) -> Sequence[Any]:
        return [handles.DATASET]

    def _to_components(self, value: Any) -> Sequence[Any]:
        return value._components()

    def _from_components(self, components: Sequence[Any]) -> Any:
        return _holding(components[0], self._elements)

    def _components(self) -> Sequence[Any]:
        return self._component_specs

    _with_components = _from_components

    def _facts(self) -> tuple[Any, ...]:
        return (self._key,)

    def _stands_for(self, value: Any) -> bool:
        return isinstance(value, (Readable, DatasetSpec)) and self.is_compatible_with(value)
