"""The ways to make a dataset, and to make one from another."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tracefn import _core, debugging
from tracefn._core import Tensor
from tracefn._data import elements, handles, padding, resampling
from tracefn._data.base import AUTOTUNE, DatasetSpec, Readable
from tracefn._data.elements import Elements
from tracefn._data.generators import Source
from tracefn._data.handles import Traced, count
from tracefn._data.options import Options
from tracefn._ops import generated as ops
from tracefn._staging.context import traceable
from tracefn._values import dtypes
from tracefn._values.ragged import RaggedTensor, RaggedTensorSpec
from tracefn._values.shape import TensorSpec
from tracefn._values.tensor import get_static_value

Function = Callable[..., Any]
_INT64 = TensorSpec([], dtypes.int64)


def _checked(datasets: Iterable[Any], what: str) -> list[Dataset]:
    found = list(datasets)
    if not found:
        raise ValueError(f"{what} needs at least one dataset")
    for each in found:
        if not isinstance(each, Dataset):
            raise TypeError(f"{what} needs datasets, but got {each!r}")
    return found


def _common(datasets: Iterable[Any], what: str) -> Elements:
    specs = (each._elements for each in _checked(datasets, what))
    return functools.reduce(lambda a, b: a.joined(b, f"a dataset for {what}"), specs)


def _giving_dataset(function: Function, inputs: Elements, what: str) -> tuple[Elements, Traced]:
    traced = Traced(function, inputs)
    if not isinstance(spec := traced.outputs.spec, DatasetSpec):
        raise TypeError(f"`{what}` must return a dataset, but returns {spec!r}")
    return spec._elements, traced


def _known_batch(size: Any, drop_remainder: Any) -> int | None:
    known = get_static_value(size) if get_static_value(drop_remainder) else None
    return None if known is None or known <= 0 else int(known)


def _flag(value: Any) -> Any:
    return ops.cast(value, dtypes.bool_)


def _row_counts(of: Elements) -> set[int]:
    shapes = [spec.shape for spec in of.leaves if hasattr(spec, "shape")]
    return {shape[0] for shape in shapes if shape.rank and shape[0] is not None}


def _rows_of(of: Elements) -> Elements:
    if any(isinstance(spec, TensorSpec) and spec.shape.rank == 0 for spec in of.leaves):
        raise ValueError(f"only tensors of rank 1 or more have rows, but got {of.spec!r}")
    if len(sizes := _row_counts(of)) > 1:
        raise ValueError(f"the parts have different numbers of rows, {sorted(sizes)}: {of.spec!r}")
    return of.mapped(lambda spec: spec._unbatch())


class Dataset(Readable):
    """A sequence of elements, each a tensor or a nest of them, that is computed as it is read.

    Each method gives a new dataset. A function that one takes is traced once, with AutoGraph. It
    gets the parts of a tuple as separate arguments.
    """

    def __init__(self) -> None:
        raise TypeError("a dataset is made by a method such as `Dataset.from_tensor_slices`")

    def _like(self, kind: str, tensors: Sequence[Any], *rest: Any) -> Dataset:
        """A dataset with the same spec."""
        return self._make(kind, self._elements, [self, *tensors], *rest)

    @staticmethod
    def _listing(items: Sequence[Any]) -> Dataset:
        """The dataset of some normalized elements."""
        each = [Elements.of(item) for item in items]
        of = functools.reduce(lambda a, b: a.joined(b, "an element"), each)
        leaves = [elements.leaves_of(item) for item in items]
        tensors = [
            x for own, parts in zip(each, leaves, strict=True) for x in own.to_tensors(parts)
        ]
        result = Dataset._make("list", of, tensors, len(items))
        result._kept = handles.union(getattr(x, "_kept", ()) for parts in leaves for x in parts)
        return result

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """One element."""
        return Dataset._listing([elements.normalized(tensors)])

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """An element for each row of the tensors, or for each of a list of datasets."""
        if isinstance(tensors, list) and tensors and isinstance(tensors[0], Dataset):
            return Dataset._listing(_checked(tensors, "from_tensor_slices"))
        whole = elements.normalized(tensors)
        of = Elements.of(whole)
        if not of.tensor_specs:
            raise ValueError("from_tensor_slices needs at least one tensor")
        return Dataset._make("slices", _rows_of(of), of.split(elements.leaves_of(whole)))

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = None,
        output_signature: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """What `generator(*args)` yields, anew for each pass. It gets `args` as NumPy's values."""
        source = Source(generator, output_types, output_shapes, output_signature)
        if _core.is_tracing():
            handles.lend((source,))
        tensors = () if args is None else args
        handle = _core.generator_dataset(source, tensors, source.elements.tensor_specs)
        return Dataset._of(handle, source.elements, (source,), None)

    @staticmethod
    def range(*args: Any, output_type: Any = dtypes.int64, name: str | None = None) -> Dataset:
        """As Python's `range`."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"range takes from 1 to 3 numbers, but got {len(args)}")
        bounds = {1: (0, *args, 1), 2: (*args, 1)}.get(len(args), args)
        inputs = [*map(count, bounds), ops.zeros([], output_type)]
        return Dataset._make("range", Elements(TensorSpec([], output_type)), inputs)

    @staticmethod
    def counter(
        start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64, name: str | None = None
    ) -> Dataset:
        """Counts without end."""
        first, delta = (ops.cast(count(each), dtype) for each in (start, step))
        return Dataset.from_tensors(0).repeat().scan(first, lambda now, _: (now + delta, now))

    @staticmethod
    def random(
        seed: Any = None, rerandomize_each_iteration: bool | None = None, name: str | None = None
    ) -> Dataset:
        """Random int64 scalars without end."""
        again = bool(rerandomize_each_iteration)
        return Dataset._make("random", Elements(_INT64), [count(seed)], again)

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: Any = None, name: str | None = None
    ) -> Dataset:
        """The names that match one or more patterns: shuffled, or if not, sorted."""
        patterns = handles.paths(file_pattern)
        names = ops.matching_files(patterns)
        debugging.Assert(ops.size(names) > 0, ["No files matched pattern:", patterns])
        files = Dataset.from_tensor_slices(names)
        return files.shuffle(ops.size(names), seed) if shuffle is None or shuffle else files

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """The elements of a nest of datasets, or of several, side by side until one ends."""
        if bool(args) == (datasets is not None):
            raise TypeError("zip takes datasets either by position or as `datasets`")
        nest = datasets if not args else args[0] if len(args) == 1 else args
        sources = _checked(elements.leaves_of(nest), "zip")
        spec = elements.map_leaves(lambda each: each.element_spec, nest)
        return Dataset._make("zip", Elements(spec), sources)

    @staticmethod
    def sample_from_datasets(
        datasets: Sequence[Dataset],
        weights: Any = None,
        seed: Any = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Dataset:
        """Takes each element from a dataset drawn by `weights`: a vector, or a dataset of them."""
        of = _common(datasets, "sample_from_datasets")
        if weights is not None and not isinstance(weights, Dataset):
            weights = _core.convert(weights, None, dtypes.float32)
            if not weights.shape.is_compatible_with([len(datasets)]):
                raise ValueError(
                    f"{len(datasets)} datasets have `weights` of shape {weights.shape}"
                )
        flags = bool(stop_on_empty_dataset), bool(rerandomize_each_iteration)
        return Dataset._make("sample", of, [weights, count(seed), *datasets], *flags)

    @staticmethod
    def choose_from_datasets(
        datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        """Takes each element from the dataset at the next int64 scalar of `choice_dataset`."""
        of = _common(datasets, "choose_from_datasets")
        if not DatasetSpec(_INT64)._stands_for(choice_dataset):
            raise TypeError(f"`choice_dataset` must have int64 scalars, but is {choice_dataset!r}")
        return Dataset._make("choose", of, [choice_dataset, *datasets], bool(stop_on_empty_dataset))

    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        """Its elements, and then those of `dataset`."""
        return self._make("concatenate", _common([self, dataset], "concatenate"), [self, dataset])

    def take(self, count: Any, name: str | None = None) -> Dataset:
        """The first `count` elements, or all for -1."""
        return self._like("take", [handles.count(count)])

    def skip(self, count: Any, name: str | None = None) -> Dataset:
        """All but the first `count` elements, or none for -1."""
        return self._like("skip", [handles.count(count)])

    def repeat(self, count: Any = None, name: str | None = None) -> Dataset:
        """`count` passes, or for None or -1 no end of them."""
        return self._like("repeat", [handles.count(count, -1)])

    def shard(self, num_shards: Any, index: Any, name: str | None = None) -> Dataset:
        """Every `num_shards`-th element, from the one at `index` on."""
        return self._like("shard", [count(num_shards), count(index)])

    def enumerate(self, start: Any = 0, name: str | None = None) -> Dataset:
        """Pairs of an int64 count and an element."""
        return self._make("enumerate", Elements((_INT64, self.element_spec)), [self, count(start)])

    def shuffle(
        self,
        buffer_size: Any,
        seed: Any = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> Dataset:
        """Draws each element from a buffer of the next `buffer_size`."""
        again = reshuffle_each_iteration is None or bool(reshuffle_each_iteration)
        return self._like("shuffle", [count(buffer_size), count(seed)], again)

    def cache(self, filename: Any = "", name: str | None = None) -> Dataset:
        """Keeps the elements of the first whole pass, in memory or in a file, for later ones."""
        return self._like("cache", [handles.paths(filename)])

    def prefetch(self, buffer_size: Any, name: str | None = None) -> Dataset:
        """Computes up to `buffer_size` elements ahead, on a background thread."""
        return self._like("prefetch", [count(buffer_size, AUTOTUNE)])

    def unique(self, name: str | None = None) -> Dataset:
        """Leaves out each integer or string scalar that has come before."""
        if getattr(self.element_spec, "dtype", None) not in ("int32", "int64", "string"):
            raise TypeError(f"unique needs int32, int64 or string, but got {self.element_spec!r}")
        return self._like("unique", [])

    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Leaves out the elements that fail."""
        return self._like("ignore_errors", [], bool(log_warning))

    def rejection_resample(
        self,
        class_func: Function,
        target_dist: Any,
        initial_dist: Any = None,
        seed: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """Pairs of a class and an element. It drops some, so that the classes fit `target_dist`."""
        return resampling.resampled(self, class_func, target_dist, initial_dist, seed)

    def with_options(self, options: Options, name: str | None = None) -> Dataset:
        """The same elements, with these hints."""
        if not isinstance(options, Options):
            raise TypeError(f"`options` must be a tf.data.Options, but is {options!r}")
        return self._of(self._handle, self._elements, self._kept, self.options().merge(options))

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """The dataset `transformation_func(self)`."""
        return _checked([transformation_func(self)], "apply")[0]

    def map(
        self,
        map_func: Function,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """What `map_func` gives for each element, in order even with `num_parallel_calls`."""
        if synchronous and num_parallel_calls is not None:
            raise ValueError("a `synchronous` map cannot have `num_parallel_calls`")
        traced = Traced(map_func, self._elements)
        return self._make("map", traced.outputs, [self, count(num_parallel_calls)], traced)

    def filter(self, predicate: Function, name: str | None = None) -> Dataset:
        """The elements for which `predicate` holds."""
        traced = Traced(predicate, self._elements).giving_scalar(dtypes.bool_, "predicate")
        return self._like("filter", [], traced)

    def take_while(self, predicate: Function, name: str | None = None) -> Dataset:
        """The elements before the first for which `predicate` does not hold."""
        traced = Traced(predicate, self._elements).giving_scalar(dtypes.bool_, "predicate")
        return self._like("take_while", [], traced)

    def flat_map(self, map_func: Function, name: str | None = None) -> Dataset:
        """The elements of the dataset that `map_func` gives for each element, one after another."""
        of, traced = _giving_dataset(map_func, self._elements, "map_func")
        return self._make("flat_map", of, [self], traced)

    def interleave(
        self,
        map_func: Function,
        cycle_length: Any = None,
        block_length: Any = None,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """As `flat_map`, but takes `block_length` elements from `cycle_length` datasets in turn."""
        of, traced = _giving_dataset(map_func, self._elements, "map_func")
        counts = count(cycle_length, AUTOTUNE), count(block_length, 1), count(num_parallel_calls)
        return self._make("interleave", of, [self, *counts], traced)

    def scan(self, initial_state: Any, scan_func: Function, name: str | None = None) -> Dataset:
        """The results of `state, result = scan_func(state, element)`."""
        initial = elements.normalized(initial_state)
        state = first = Elements.of(initial)
        while True:  # Each round makes the state's shapes less specific.
            traced = Traced(scan_func, Elements((state.spec, self.element_spec)))
            pair = traced.outputs.spec
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise TypeError(f"`scan_func` must return a state and a result, not {pair!r}")
            wider = state.joined(Elements(pair[0]), "the state that `scan_func` returns")
            if wider.token is state.token:
                break
            state = wider
        tensors = first.to_tensors(elements.leaves_of(initial))
        return self._make("scan", Elements(pair[1]), [self, *tensors], traced)

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Stacks each `batch_size` elements. The last batch may be smaller, unless it is dropped."""
        size = _known_batch(batch_size, drop_remainder)
        of = self._elements.mapped(lambda spec: spec._batch(size))
        return self._make("batch", of, [self, count(batch_size), _flag(drop_remainder)])

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
        name: str | None = None,
    ) -> Dataset:
        """As `batch`, with each part padded to its shape, or where that is open, to the longest."""
        vectors, shapes = zip(*padding.shapes_for(self._elements, padded_shapes), strict=True)
        values = padding.values_for(self._elements, padding_values)
        size = _known_batch(batch_size, drop_remainder)
        specs = [TensorSpec([size] + s, v.dtype) for s, v in zip(shapes, values, strict=True)]
        is_boxed = any(isinstance(spec, RaggedTensorSpec) for spec in self._elements.leaves)
        source = self._mapped_whole(lambda element: element) if is_boxed else self
        inputs = [source, count(batch_size), _flag(drop_remainder), *vectors, *values]
        of = Elements(self._elements.with_leaves(specs))
        return self._make("padded_batch", of, inputs, len(vectors))

    def _mapped_whole(self, function: Function, flatten: Any = None) -> Dataset:
        """As `map`, for a function that takes an element as one argument."""
        traced = Traced(function, Elements((self.element_spec,)), flatten)
        return self._make("map", traced.outputs, [self, None], traced)

    def ragged_batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        row_splits_dtype: Any = dtypes.int64,
        name: str | None = None,
    ) -> Dataset:
        """As `batch`, but parts with sizes that are not known become ragged tensors."""

        def ragged(spec: Any) -> Any:
            if not isinstance(spec, TensorSpec) or not spec.shape.rank or None not in [*spec.shape]:
                return spec
            last = max(axis for axis, size in enumerate(spec.shape) if size is None)
            return RaggedTensorSpec(spec.shape, spec.dtype, last, row_splits_dtype)

        def part(value: Any, spec: Any) -> Any:
            if not isinstance(value, Tensor) or not getattr(spec, "ragged_rank", 0):
                return value
            return RaggedTensor.from_tensor(
                value, ragged_rank=spec.ragged_rank, row_splits_dtype=spec.row_splits_dtype
            )

        of = self._elements.mapped(ragged)
        boxed = self._mapped_whole(
            lambda element: element, lambda _, parts: of.to_tensors([*map(part, parts, of.leaves)])
        )
        boxed._elements = of
        return boxed.batch(batch_size, drop_remainder)

    def unbatch(self, name: str | None = None) -> Dataset:
        """An element for each row of each element."""
        of, source = _rows_of(self._elements), self
        if any(hasattr(codec, "rows") for codec in self._elements.codecs):
            source = self._mapped_whole(lambda element: element, Elements.split)
        return self._make("unbatch", of, [source], min(_row_counts(self._elements), default=-1))

    def rebatch(
        self, batch_size: Any, drop_remainder: Any = False, name: str | None = None
    ) -> Dataset:
        """The rows of its batches, in batches of another size, or of a vector of sizes in turn."""
        sizes = ops.cast(count(batch_size), dtypes.int64)
        if sizes.shape.rank == 0:
            return self.unbatch().batch(batch_size, drop_remainder)
        ends = ops.cumsum(sizes)

        def place(number: Any, _: Any) -> Any:
            return ops.reduce_sum(ops.cast(ends <= number % ends[-1], dtypes.int64))

        def batched(key: Any, rows: Dataset) -> Dataset:
            return rows.map(lambda _, row: row).batch(sizes[key], drop_remainder)

        return self.unbatch().enumerate().group_by_window(place, batched, None, lambda k: sizes[k])

    def window(
        self,
        size: Any,
        shift: Any = None,
        stride: Any = 1,
        drop_remainder: Any = False,
        name: str | None = None,
    ) -> Dataset:
        """Every `shift` elements, a dataset for each part, of `size` that are `stride` apart."""
        own, counts = self._elements, map(count, (size, size if shift is None else shift, stride))
        inputs = [self, *counts, _flag(drop_remainder)]
        widths = [len(codec._component_specs) for codec in own.codecs]
        if set(widths) == {1}:
            return self._make("window", own.mapped(DatasetSpec), inputs)

        def regrouped(*windows: Dataset) -> Any:
            """The core gives a dataset for each tensor, but a sparse part has three and None none."""
            rest, nones = iter(windows), windows[0].map(lambda _: None)
            groups = [[*itertools.islice(rest, width)] or [nones] for width in widths]
            pairs = zip(own.leaves, groups, strict=True)
            return own.with_leaves([self._make("zip", Elements(s), group) for s, group in pairs])

        flat = Elements(tuple(map(DatasetSpec, own.tensor_specs)))
        return self._make("window", flat, inputs).map(regrouped)

    def group_by_window(
        self,
        key_func: Function,
        reduce_func: Function,
        window_size: Any = None,
        window_size_func: Function | None = None,
        name: str | None = None,
    ) -> Dataset:
        """The elements of `reduce_func(key, window)` for each window of elements with one key."""
        if (window_size is None) == (window_size_func is None):
            raise ValueError("group_by_window needs either `window_size` or `window_size_func`")

        def as_int64(function: Function) -> Function:
            return lambda *args: _core.convert(traceable(function)(*args), dtypes.int64)

        size_of = window_size_func or (lambda _: window_size)
        key = Traced(as_int64(key_func), self._elements).giving_scalar(dtypes.int64, "key_func")
        size = Traced(as_int64(size_of), Elements(_INT64)).giving_scalar(
            dtypes.int64, "window_size"
        )
        of, reduce = _giving_dataset(
            reduce_func, Elements((_INT64, self._type_spec)), "reduce_func"
        )
        return self._make("group_by_window", of, [self], key, reduce, size)

    def bucket_by_sequence_length(
        self,
        element_length_func: Function,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: Any = False,
        name: str | None = None,
    ) -> Dataset:
        """Padded batches of the elements whose lengths lie between the same two boundaries."""
        if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
            raise ValueError("`bucket_batch_sizes` needs one more entry than `bucket_boundaries`")
        limits, sizes = (
            _core.convert(x, dtypes.int64) for x in (bucket_boundaries, bucket_batch_sizes)
        )

        def bucket(*args: Any) -> Any:
            length = ops.cast(traceable(element_length_func)(*args), dtypes.int64)
            return ops.reduce_sum(ops.cast(limits <= length, dtypes.int64))

        def batched(key: Any, window: Dataset) -> Dataset:
            if no_padding:
                return window.batch(sizes[key], drop_remainder)
            shapes = padded_shapes
            if pad_to_bucket_boundary:
                problem = "with pad_to_bucket_boundary, lengths must be below the last boundary"
                debugging.Assert(key < len(bucket_boundaries), [problem])
                vectors = [vector for vector, _ in padding.shapes_for(self._elements, shapes)]
                filled = [ops.where(vector < 0, limits[key] - 1, vector) for vector in vectors]
                shapes = self._elements.with_leaves(filled)
            return window.padded_batch(sizes[key], shapes, padding_values, drop_remainder)

        return self.group_by_window(bucket, batched, None, lambda key: sizes[key])


Readable._class = Dataset
