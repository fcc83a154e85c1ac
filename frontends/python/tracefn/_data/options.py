"""TensorFlow's settings for a pipeline. All are hints, and none changes its elements."""

from __future__ import annotations

import copy
import enum
from typing import Any, ClassVar


class AutoShardPolicy(enum.IntEnum):
    """How TensorFlow would share a dataset among workers."""

    OFF = -1
    AUTO = 0
    FILE = 1
    DATA = 2
    HINT = 3


class _Settings:
    _NAMES: ClassVar[str]
    _GROUPS: ClassVar[dict[str, Any]] = {}
    _OLD_NAMES: ClassVar[dict[str, str]] = {}

    def __init__(self) -> None:
        vars(self).update(dict.fromkeys(self._NAMES.split()))
        vars(self).update({name: kind() for name, kind in self._GROUPS.items()})

    def __getattr__(self, name: str) -> Any:
        if name not in self._OLD_NAMES:
            raise AttributeError(f"{type(self).__name__} has no option `{name}`")
        return getattr(self, self._OLD_NAMES[name])

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)  # Refuses a misspelt name.
        vars(self)[self._OLD_NAMES.get(name, name)] = value

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def _merged(self, other: Any) -> Any:
        result = copy.deepcopy(self)
        for name, value in vars(other).items():
            if value is not None:
                own = getattr(self, name)
                setattr(result, name, own._merged(value) if name in self._GROUPS else value)
        return result


class _Autotune(_Settings):
    _NAMES = "enabled cpu_budget ram_budget autotune_algorithm initial_parallelism min_parallelism"


class _Distribute(_Settings):
    _NAMES = "auto_shard_policy num_devices"


class _Optimization(_Settings):
    _NAMES = """apply_default_optimizations filter_fusion filter_parallelization inject_prefetch
        seq_interleave_prefetch map_and_batch_fusion map_and_filter_fusion map_fusion
        map_parallelization noop_elimination parallel_batch shuffle_and_repeat_fusion"""


class _Threading(_Settings):
    _NAMES = "max_intra_op_parallelism private_threadpool_size"


class Options(_Settings):
    """Hints for `Dataset.with_options`. Elements always come in a repeatable order."""

    _NAMES = """deterministic experimental_external_state_policy experimental_slack
        experimental_symbolic_checkpoint experimental_warm_start dataset_name framework_type"""
    _GROUPS: ClassVar[dict[str, Any]] = {
        "autotune": _Autotune,
        "experimental_distribute": _Distribute,
        "experimental_optimization": _Optimization,
        "threading": _Threading,
    }
    _OLD_NAMES: ClassVar[dict[str, str]] = {
        "experimental_deterministic": "deterministic",
        "experimental_threading": "threading",
    }

    def merge(self, options: Options) -> Options:
        """A copy, with each option that is set in `options`."""
        return self._merged(options)
