"""Pickles that a release wrote, which every later version must read. Never write them again."""

import pathlib
import pickle
import subprocess
import sys

import pytest

import tracefn as tf
from tests.formats import pickled
from tracefn import _pickling

FOLDER = pathlib.Path(pickled.__file__).parent
FILES = sorted(FOLDER.glob("*/objects.pickle"))


@pytest.fixture(params=FILES, ids=lambda path: path.parent.name)
def stored(request):
    return pickle.loads(request.param.read_bytes())


def test_the_files_hold_each_kind_in_the_present_format(monkeypatch):
    met, restore = set(), _pickling.restore
    monkeypatch.setattr(_pickling, "restore", lambda *args: met.add(args[:2]) or restore(*args))
    for path in FOLDER.glob("*/*.pickle"):
        pickle.loads(path.read_bytes())
    assert met >= {(_pickling.VERSION, kind) for kind in _pickling._makers}


def test_values(stored):
    halves, text, numbers = stored["tensors"]
    assert halves.dtype == tf.bfloat16 and halves.numpy().tolist() == [[1.5], [-2]]
    assert text.numpy().tolist() == [b"a\0"] and numbers.numpy().tolist() == list(range(1100))
    assert stored["descriptions"] == [tf.int8, [None, 2], tf.TensorSpec(None, tf.bool, "x")]
    assert stored["asset"].asset_path.numpy() == b"words.txt"
    with pytest.raises(tf.errors.InvalidArgumentError, match="^no good$") as caught:
        raise stored["error"]
    assert isinstance(caught.value, ValueError) and caught.value.message == "no good"


def test_a_model_with_its_functions_and_optimizer(stored):
    model, optimizer = stored["checkpoint"].model, stored["checkpoint"].optimizer
    assert (model.name, model.w.name, model.w.constraint) == ("net", "w:0", tf.abs)
    assert model.inner.tied is model.w
    rows = stored["concrete"](2)["rows"]
    assert rows.stack().numpy().tolist() == [[12, 14], [14, 18]]
    decorated, method, negative = stored["functions"]
    assert decorated is pickled.decorated and int(negative(3)) == -3
    assert method([1.0, -1.0]).numpy().tolist() == [4, 0]
    # The second step of AMSGrad, after gradients of 1 and then 0.
    optimizer.apply([tf.zeros([2])], [model.w])
    assert int(optimizer.iterations) == 2
    step = 0.5 * (0.09 / 0.19) / (0.001 / 0.001999) ** 0.5
    assert model.w.numpy().tolist() == pytest.approx([4 - step, 8 - step], abs=1e-4)


def test_a_loaded_model(stored):
    loaded, (optimizer, graph, unsupported) = stored["loaded"], stored["parts"]
    loaded.inner.tied.assign([3, 4])
    served = loaded.signatures["serving_default"](x=tf.ones([2]))["output_0"]
    assert loaded([1.0]).numpy().tolist() == served.numpy().tolist() == [3, 4]
    assert int(optimizer.get_slot(loaded.w, "m")) == 7
    assert repr(unsupported) == "<unsupported: a table>"
    with pytest.raises(tf.errors.FailedPreconditionError, match="its pickle has no graph"):
        graph.prune("x:0", "y:0")


def test_a_custom_gradient_a_device_and_a_graph_to_prune():
    scaled, model = pickle.loads((FOLDER / "0.2/graphs.pickle").read_bytes())
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = scaled(x)
    assert (y, tape.gradient(y, x)) == (6, 6)
    assert any("REFERENCE" in op.device for op in scaled.graph.get_operations())
    assert model.prune("x:0", "y:0")(5.0) == 3


def test_tables():
    table, words, loaded = pickle.loads((FOLDER / "0.2/tables.pickle").read_bytes())
    assert table[[3, 4]].numpy().tolist() == [b"three", b"?"]
    assert words[["a", "b"]].numpy().tolist() == [0, 1]
    assert (loaded.find(3), loaded.table.size()) == ("three", 1)


def test_slices_and_their_spec():
    slices, spec = pickle.loads((FOLDER / "0.2/slices.pickle").read_bytes())
    assert slices.indices.numpy().tolist() == [2] and slices.numpy().tolist() == [[0], [0], [1.5]]
    assert spec == tf.IndexedSlicesSpec([3, 1], tf.float32, tf.int32, tf.int32)


def test_sparse_and_ragged_tensors_and_their_specs():
    sparse, ragged, *specs = pickle.loads((FOLDER / "0.2/composites.pickle").read_bytes())
    assert tf.sparse.to_dense(sparse).numpy().tolist() == [[0, 1.5]]
    assert ragged.to_list() == [[b"a"], []]
    assert specs == [tf.SparseTensorSpec([1, 2]), tf.RaggedTensorSpec([2, None], tf.string)]


# Where release 0.1 defined its public classes, which is how it pickled them.
CLASSES = """_context.device _context.name_scope _dtypes.DType _gradients.GradientTape _graph.Graph
    _graph.Operation _module.Module _shape.TensorShape _shape.TensorSpec _tensor_array.TensorArray
    _variable.Variable""".split()


def class_pickle(path):
    module, _, name = f"tracefn.{path}".rpartition(".")
    return f"c{module}\n{name}\n.".encode()


@pytest.mark.parametrize("path", CLASSES)
def test_a_class_under_its_old_path(path):
    name = path.partition(".")[2]
    assert pickle.loads(class_pickle(path)) is getattr(tf, name)
    assert pickle.dumps(getattr(tf, name), 0).startswith(f"ctracefn\n{name}\n".encode())


def test_an_old_path_in_a_process_that_has_not_imported_tracefn():
    program = f"import pickle; print(pickle.loads({class_pickle('_module.Module')!r}))"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"<class 'tracefn.Module'>\n"
    assert pickle.loads(class_pickle("_saving.tracking.Asset")) is tf.saved_model.Asset
