"""Runs a graph on each engine, and compares it with eager ops on the reference kernels."""

from __future__ import annotations

import collections
import dataclasses
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tracefn as tf
from tests.properties.graphs import Graph
from tests.properties.writer import LARGEST_BATCH, Value, sample

REFERENCE = "/device:REFERENCE:0"
CPU = "/device:CPU:0"
GPU = "/device:GPU:0"
ENGINES = ("reference", "cpu", "gpu", "imported")
HOT_TRIPS = 2100


class Disagreement(AssertionError):
    """An engine gave another result than the oracle."""


@dataclasses.dataclass
class Outcome:
    """What a call gave, which is None if its data was refused, and the variables after it."""

    outputs: Sequence[tf.Tensor] | None
    variables: Sequence[tf.Tensor]


def gradient(function: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor, change: tf.Tensor) -> Any:
    """What the sources call to take a gradient."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x, output_gradients=change)


def call(function: Callable[..., Any], x: tf.Tensor) -> Any:
    """What the sources call a nested function with."""
    return (tf.function(function, autograph=False) if tf.inside_function() else function)(x)


def tangent(function: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor, change: tf.Tensor) -> Any:
    """What the sources call to take a derivative in forward mode."""
    with tf.autodiff.ForwardAccumulator(x, change) as accumulator:
        y = function(x)
    return accumulator.jvp(y)


def each_row(function: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor) -> Any:
    """What the sources map with. The oracle, which is eager, takes the rows one by one."""
    if tf.inside_function():
        return tf.vectorized_map(function, x)
    return tf.stack([function(row) for row in x]) if x.shape[0] else x


def array_of(tensor: tf.Tensor) -> np.ndarray:
    """A copy of the elements. NumPy has no bfloat16."""
    if tensor.dtype == tf.bfloat16:
        with tf.device(REFERENCE):
            tensor = tf.cast(tensor, tf.float32)
    return np.array(tensor)


def difference(got: np.ndarray, want: np.ndarray, value: Value) -> str | None:
    """How they differ by more than the value allows."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{value} is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    if got.tobytes() == want.tobytes():
        return None
    same = got == want
    if value.is_float:
        with np.errstate(all="ignore"):
            # A GPU may flush subnormal numbers.
            floor = np.finfo("float64" if value.dtype == "float64" else "float32").tiny
            same |= np.abs(got.astype("float64") - want) <= value.error + floor
        if value.signed and not value.error:
            same &= np.signbit(got) == np.signbit(want)
        same |= np.isnan(got) & np.isnan(want)
    if same.all():
        return None
    at = tuple(map(int, np.argwhere(~same)[0])) if same.shape else ()
    return f"{value}{list(at)} is {got[at]}, not {want[at]} ({np.sum(~same)} differ; {value!r})"


class Trial:
    """One graph, with the data of three calls. The last has another batch size."""

    def __init__(self, graph: Graph, folder: str, tally: collections.Counter[str]) -> None:
        self.graph, self.folder, self.tally = graph, folder, tally
        self.rng = np.random.default_rng(graph.seed)
        batches = [int(self.rng.integers(2, LARGEST_BATCH + 1))] * 2
        batches.append(int(self.rng.integers(LARGEST_BATCH + 1)))
        self.calls = [self._arguments(batch) for batch in batches]
        # A variable may start as the very tensor that a call is given.
        self.initial = [self._tensor(v, 0, self.calls[0], graph.arguments) for v in graph.variables]
        self.given = [x for tensors in [*self.calls, self.initial] for x in tensors]
        self.copies = [array_of(x) for x in self.given]
        self.variables = [tf.Variable(x) for x in self.initial]
        names: dict[str, Any] = {"tf": tf}
        names |= {f.__name__: f for f in (gradient, tangent, each_row, call)}
        names |= {c.name: self._tensor(c, 0, [], []) for c in graph.constants}
        names |= dict(zip(map(str, graph.variables), self.variables, strict=True))
        exec(graph.source, names)
        specs = [tf.TensorSpec([], tf.int32)] * 2
        specs += [tf.TensorSpec(x.shape, x.dtype) for x in graph.arguments]
        self.function = tf.function(names["graph"], input_signature=specs, autograph=False)
        self.want = self._run(names["graph"], self.variables, REFERENCE)
        tally["refused calls"] += sum(outcome.outputs is None for outcome in self.want)

    def _tensor(
        self, value: Value, batch: int, tensors: list[tf.Tensor], values: list[Value]
    ) -> tf.Tensor:
        for other, tensor in zip(values, tensors[2:], strict=False):
            fits = other.size <= value.size and other.whole >= value.whole
            if (other.dtype, other.shape) == (value.dtype, value.shape) and fits:
                if self.rng.random() < 0.4:
                    self.tally["aliased tensors"] += 1
                    return tensor
        with tf.device(REFERENCE):
            return tf.cast(tf.constant(sample(value, batch, self.rng)), value.dtype)

    def _arguments(self, batch: int) -> list[tf.Tensor]:
        tensors = [tf.constant(int(self.rng.integers(5))), tf.constant(batch)]
        for value in self.graph.arguments:
            tensors.append(self._tensor(value, batch, tensors, self.graph.arguments))
        return tensors

    def _run(self, function: Any, variables: Sequence[tf.Variable], device: str) -> list[Outcome]:
        """Nothing is read until the end, so a result that a later call overwrites is seen."""
        outcomes = []
        with tf.device(device):
            for variable, value in zip(variables, self.initial, strict=False):
                variable.assign(value)
            for number, arguments in enumerate(self.calls):
                try:
                    outputs = function(*arguments)
                except tf.errors.InvalidArgumentError as error:
                    if not self.graph.may_fail:
                        raise Disagreement(f"call {number} on {device}: {error}") from error
                    outputs = None
                # Without a snapshot, the next call may write the variables in place.
                snapshots = [v.read_value() for v in variables] if number != 0 else []
                outcomes.append(Outcome(outputs, snapshots))
        return outcomes

    def _compare(
        self, engine: str, got: list[Outcome], want: list[Outcome], bits: bool = False
    ) -> None:
        for number, (a, b) in enumerate(zip(got, want, strict=True)):
            place = f"{engine}, call {number}"
            if (a.outputs is None) != (b.outputs is None):
                raise Disagreement(f"{place} {'failed' if a.outputs is None else 'did not fail'}")
            for value, x, y in [
                *zip(self.graph.outputs, a.outputs or [], b.outputs or [], strict=False),
                *zip(self.graph.variables, a.variables, b.variables, strict=False),
            ]:
                allowed = dataclasses.replace(value, error=0, signed=True) if bits else value
                if text := difference(array_of(x), array_of(y), allowed):
                    raise Disagreement(f"{place}: {text}")

    def _check(
        self, engine: str, function: Any, variables: Sequence[tf.Variable], device: str
    ) -> list[Outcome]:
        got = self._run(function, variables, device)
        self._compare(engine, got, self.want)
        return got

    def _has_cpu_kernels(self, function: Any) -> bool:
        with tf.device(CPU), tf.profiler.experimental.Profile() as profile:
            self._run(function, [], CPU)
        return any((each.kind, each.device) == ("kernel", CPU) for each in profile.events())

    def reference(self) -> bool:
        """The traced function, and so the core's passes, on the reference kernels."""
        self._check("reference", self.function, self.variables, REFERENCE)
        return True

    def cpu(self) -> bool:
        """The CPU backend, cold and then hot, which must give the same bits."""
        cold = self._check("cpu", self.function, self.variables, CPU)
        if self.graph.loops_n_times and not self.graph.may_fail:
            with tf.device(CPU):
                self.function(tf.constant(HOT_TRIPS), *self.calls[0][1:])
        self._compare("hot cpu", self._run(self.function, self.variables, CPU), cold, bits=True)
        with tf.device(CPU):
            plan = self.function.get_concrete_function().explain()
        self.tally["native loops"] += "loops run as native code" in plan
        self.tally["native chains"] += ", native)" in plan
        return self._has_cpu_kernels(self.function)

    def gpu(self) -> bool:
        """The Vulkan backend."""
        before = tf.config.experimental.get_device_counters(GPU)["dispatches"]
        self._check("gpu", self.function, self.variables, GPU)
        return tf.config.experimental.get_device_counters(GPU)["dispatches"] > before

    def imported(self) -> bool:
        """Through a GraphDef, or a SavedModel if it writes variables, and then on the CPU."""
        for variable, value in zip(self.variables, self.initial, strict=True):
            variable.assign(value)
        if self.graph.writes_variables:
            model = tf.Module()
            model.state, model.function = self.variables, self.function
            path = os.path.join(self.folder, "model")
            tf.saved_model.save(model, path, signatures={})
            model = tf.saved_model.load(path)
            function, variables = model.function, list(model.state)
        else:
            path = os.path.join(self.folder, "graph.pbtxt" if self.graph.seed % 4 else "graph.pb")
            concrete = self.function.get_concrete_function()
            tf.export_graph_def(concrete, path)
            names = [f"{name}:0" for name in ["n", "batch", *self.graph.arguments]]
            outputs = [
                f"Identity_{i}:0".replace("_0:", ":") for i in range(len(self.graph.outputs))
            ]
            function, variables = tf.load_graph_def(path, names, outputs), []
        self._check("imported", function, variables, CPU)
        return self._has_cpu_kernels(function)


def check(
    graph: Graph, engines: Sequence[str], folder: str, tally: collections.Counter[str]
) -> None:
    """Raises if the engines disagree. Counts in `tally` those that were seen to run kernels."""
    trial = Trial(graph, folder, tally)
    for engine in engines:
        tally[f"ran on {engine}"] += getattr(trial, engine)()
        for tensor, copy in zip(trial.given, trial.copies, strict=True):
            if array_of(tensor).tobytes() != copy.tobytes():
                raise Disagreement(f"{engine} changed a tensor that it was given")
