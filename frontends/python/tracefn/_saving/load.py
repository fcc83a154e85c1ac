"""Makes Python objects of a SavedModel."""

from __future__ import annotations

import copy
import functools
import os
import threading
from collections.abc import Sequence
from typing import Any

from tracefn import _core, _pickling, errors
from tracefn._function.concrete import ConcreteFunction
from tracefn._ops.lookup import Table
from tracefn._saving.functions import LoadedConcreteFunction, LoadedFunction, SavedTrace
from tracefn._saving.graph_def import function_of
from tracefn._saving.module import Trackable
from tracefn._saving.records import Kind, SavedObject, SavedParameters, Unsupported
from tracefn._saving.tracking import Asset, SignatureMap
from tracefn._values import nests
from tracefn._values.attributes import attributes
from tracefn._values.resources import is_variable_handle
from tracefn._values.tables import table_of
from tracefn._values.tensor import Reference
from tracefn._values.variable import Variable, from_handle


@_pickling.restores("loaded object")
class LoadedObject(Trackable):
    """What a module, a Keras model or a layer is loaded as. It has their saved attributes."""

    def __repr__(self) -> str:
        names = [name for name in attributes(self) if not name.startswith("_")]
        return f"<loaded object with {', '.join(names) or 'no attributes'}>"


@_pickling.restores("loaded callable")
class _CallableObject(LoadedObject):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return vars(self)["__call__"](*args, **kwargs)


@_pickling.restores("loaded optimizer")
class _LoadedOptimizer(LoadedObject):
    """One of TensorFlow's older optimizers: its state, without its rule."""

    _tracefn_slots: dict[tuple[Reference, str], Variable]

    def get_slot_names(self) -> list[str]:
        """Such as "m" and "v"."""
        return list(dict.fromkeys(name for _, name in self._tracefn_slots))

    def get_slot(self, var: Variable, slot_name: str) -> Variable:
        """What it keeps under that name for a variable."""
        return self._tracefn_slots[var.ref(), slot_name]


@_pickling.restores("loaded graph")
class _LoadedGraph(LoadedObject):
    """A model of TensorFlow 1."""

    _tracefn_graph: _Graph | None = None

    def prune(self, feeds: Any, fetches: Any) -> ConcreteFunction:
        """A function between any tensors, given as nests of names like "x:0".

        It takes one argument for each leaf of `feeds`, and returns a nest like `fetches`. A name
        without a colon is of an op to run, for which the result is None.
        """
        inputs, outputs = ([x for _, x in nests.leaves_with_paths(n)] for n in (feeds, fetches))
        for name in inputs + outputs:
            if not isinstance(name, str):
                raise TypeError(f'prune takes names like "x:0", but got {name!r}')
        if self._tracefn_graph is None:
            advice = "Prune the model that was loaded, or pickle that again."
            raise errors.FailedPreconditionError(None, None, f"its pickle has no graph. {advice}")
        trace = self._tracefn_graph.prune(inputs, [x if ":" in x else f"^{x}" for x in outputs])
        symbols = iter(trace.graph().outputs())
        results = nests.map_leaves(lambda name: next(symbols) if ":" in name else None, fetches)
        return function_of(trace, inputs, results)


def _is_handle(value: Any) -> bool:
    return value is not None and is_variable_handle(value)


class _Model:
    """The core's model, for one thread at a time: one that waited there would hold the GIL."""

    def __init__(self, native: Any) -> None:
        self._native = native
        self._lock = threading.RLock()

    def build(self, trace: int, places: Sequence[int] = ()) -> Any:
        with self._lock:
            return self._native.build(trace, *places)

    def prune(self, inputs: list[str], outputs: list[str]) -> Any:
        with self._lock:
            return self._native.prune(inputs, outputs)

    def serialize_graph(self) -> bytes:
        return _core.serialize_model_graph(self._native)

    @functools.cached_property
    def variables(self) -> list[Variable]:
        values: list[Any] = [SavedObject(*fields).value for fields in self._native.objects()]
        return [from_handle(each) for each in values if _is_handle(each)]


class _Graph:
    """The graph of a TensorFlow 1 model, with `variables` in the places of the model's own."""

    def __init__(self, model: _Model, variables: Sequence[Variable], is_copy: bool = True) -> None:
        self._model = model
        self._is_copy = is_copy
        self._variables = variables

    def prune(self, inputs: list[str], outputs: list[str]) -> Any:
        trace = self._model.prune(inputs, outputs)
        if self._is_copy and any(t and t.is_mutable for t in map(table_of, trace.captures())):
            message = "a copy or a pickle of a model cannot be pruned to a mutable table"
            raise errors.FailedPreconditionError(None, None, message)
        pairs = zip(self._model.variables, self._variables, strict=True)
        handles = {own.ref(): other.handle for own, other in pairs}
        captures = [
            handles.get(from_handle(each).ref(), each) if _is_handle(each) else each
            for each in trace.captures()
        ]
        return _core.rebind_trace(trace, captures)

    def __deepcopy__(self, memo: dict[int, Any]) -> _Graph:
        return _Graph(self._model, copy.deepcopy(self._variables, memo))

    def __reduce__(self) -> _pickling.Reduced:
        return _pickling.reduced("model graph", self._model.serialize_graph(), self._variables)


@_pickling.restores("model graph")
def _restore_graph(data: bytes, variables: Sequence[Variable]) -> _Graph:
    return _Graph(_Model(_core.parse_model_graph(data)), variables)


def _new(record: SavedObject, traces: Sequence[SavedTrace]) -> Any:
    """The object, without its children."""
    kind = record.kind
    if kind == Kind.OBJECT:
        if record.slots:
            return _LoadedOptimizer()
        return _CallableObject() if "__call__" in dict(record.children) else LoadedObject()
    if kind in (Kind.LIST, Kind.TUPLE):
        return [None] * max((int(name) + 1 for name, _ in record.children), default=0)
    if kind in (Kind.DICT, Kind.SIGNATURES):
        return {} if kind == Kind.DICT else SignatureMap()
    if record.value is not None:
        if table := table_of(record.value):
            return Table(table)
        return from_handle(record.value) if kind == Kind.VARIABLE else record.value
    if kind == Kind.ASSET:
        return Asset(os.fsdecode(record.text))
    if kind == Kind.UNSUPPORTED:
        return Unsupported(record.text.decode(errors="replace"))
    own = [traces[number] for number in record.traces]
    parameters = SavedParameters(*record.parameters) if record.parameters else None
    if kind == Kind.FUNCTION:
        return LoadedFunction(own, parameters)
    return LoadedConcreteFunction(own[0], parameters, record.keywords, record.max_positional)


def _link(value: Any, record: SavedObject, objects: Sequence[Any]) -> None:
    children = {name: objects[number] for name, number in record.children}
    if isinstance(value, list):
        for name, child in children.items():
            value[int(name)] = child
    elif isinstance(value, dict):
        value.update(children)
    elif isinstance(value, SignatureMap):
        value._functions.update(children)
    elif isinstance(value, LoadedObject):
        vars(value).update((k, v) for k, v in children.items() if not k.startswith("_tracefn_"))
    if isinstance(value, _LoadedOptimizer):
        value._tracefn_slots = {
            (objects[variable].ref(), name): objects[slot]
            for variable, name, slot in record.slots
            if isinstance(objects[variable], Variable)
        }
        # As an attribute, they are saved again with the rest.
        vars(value).setdefault("_slot_variables", list(value._tracefn_slots.values()))


def _wanted(records: Sequence[SavedObject]) -> list[bool]:
    """Which objects Python can reach. A function's children are only the file's bookkeeping."""
    wanted = [False] * len(records)
    waiting = [0]
    while waiting:
        number = waiting.pop()
        record = records[number]
        if not wanted[number] and (number == 0 or record.kind <= Kind.SIGNATURES):
            waiting += [child for _, child in record.children]
            waiting += [each for variable, _, slot in record.slots for each in (variable, slot)]
        wanted[number] = True
    return wanted


def load(native: Any) -> Any:
    """The root object of the core's model."""
    model = _Model(native)
    traces = [
        SavedTrace(name, inputs, outputs, functools.partial(model.build, number))
        for number, (name, inputs, outputs) in enumerate(native.traces())
    ]
    records = [SavedObject(*fields) for fields in native.objects()]
    pairs = zip(records, _wanted(records), strict=True)
    objects: list[Any] = [
        _new(record, traces) if is_wanted else None for record, is_wanted in pairs
    ]
    if not native.has_own_objects():
        objects[0] = _LoadedGraph()
        objects[0]._tracefn_graph = _Graph(model, list(model.variables), is_copy=False)
    for value, record in zip(objects, records, strict=True):
        _link(value, record, objects)
        if isinstance(value, Asset):
            value._pinned = native.find_asset(value._path)
    root = objects[0]
    if hasattr(root, "__dict__"):
        signatures = dict(records[0].children).get("signatures")
        root.signatures = SignatureMap() if signatures is None else objects[signatures]
        root.tensorflow_version = native.producer()
    return root
