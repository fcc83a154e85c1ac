"""Seeds the fuzzers with tracefn's own exports: tools/python tests/fuzz/seed.py FOLDER.

FOLDER gets READER/corpus for each reader, as `run` in this folder expects in its cache.
"""

import contextlib
import io
import pathlib
import sys
import tempfile
from collections.abc import Iterator

import numpy as np

import tracefn as tf

sys.path.insert(0, str(pathlib.Path(__file__).parents[2]))

from tests.formats import programs
from tests.interop import cases, rows

NEXT_FILE = b"\n--next file--\n"
Seeds = Iterator[tuple[str, bytes]]


def graph_def(scratch: pathlib.Path) -> Seeds:
    """Each call that is compared with TensorFlow, without and with its gradient."""
    path = scratch / "graph.pb"
    for number, case in enumerate(rows.cases()):
        if not case.is_first or case.row.only_imported or case.row.fails:
            continue
        for order in range(min(case.order, 1) + 1):
            with contextlib.suppress(tf.errors.FailedPreconditionError):
                tf.export_graph_def(case.trace(tf, "sizes", order), path)
                yield f"{case.table}-{number}-{order}", path.read_bytes()
    for name, program in cases.programs(tf).items():
        tf.export_graph_def(cases.trace(tf, program, sizes_known=True), path)
        yield name, path.read_bytes()


def _bundle(prefix: pathlib.Path) -> list[bytes]:
    ends = ".index", ".data-00000-of-00001"
    return [pathlib.Path(f"{prefix}{end}").read_bytes() for end in ends]


def saved_model(scratch: pathlib.Path) -> Seeds:
    """The model that is kept in tests/formats."""
    programs.save_model(scratch)
    model = (scratch / "saved_model.pb").read_bytes()
    yield "own", NEXT_FILE.join([model, *_bundle(scratch / "variables/variables")])


def checkpoint(scratch: pathlib.Path) -> Seeds:
    """The one that is kept in tests/formats."""
    yield "own", NEXT_FILE.join(_bundle(pathlib.Path(programs.save_checkpoint(scratch))))


def npy(scratch: pathlib.Path) -> Seeds:
    """Each version, with either order of bytes and of elements."""
    for version, (dtype, order) in enumerate([("<f4", "C"), (">i2", "F"), (">U2", "F")], 1):
        stream = io.BytesIO()
        array = np.arange(6).reshape(2, 3).astype(dtype, order=order)
        np.lib.format.write_array(stream, array, (version, 0))
        yield f"version-{version}", stream.getvalue()


def npz(scratch: pathlib.Path) -> Seeds:
    """Compressed and not."""
    for save in (np.savez, np.savez_compressed):
        stream = io.BytesIO()
        save(stream, np.zeros(9, bool), x=np.float32(1))
        yield save.__name__, stream.getvalue()


if __name__ == "__main__":
    for reader in (checkpoint, graph_def, npy, npz, saved_model):
        corpus = pathlib.Path(sys.argv[1], reader.__name__, "corpus")
        corpus.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            for name, contents in reader(pathlib.Path(folder)):
                (corpus / f"seed-{name}").write_bytes(contents)
