"""How many threads ops use."""

from tracefn._values.devices import (
    get_intra_op_parallelism_threads,
    set_intra_op_parallelism_threads,
)

__all__ = ["get_intra_op_parallelism_threads", "set_intra_op_parallelism_threads"]
