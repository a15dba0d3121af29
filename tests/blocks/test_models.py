"""No model file, however it was made, may lead a kernel outside its arrays."""

import io
import linecache
import random
import sys
import traceback
import zipfile

import numpy as np
import pytest

from corrflow.blocks import NLMSFilter
from corrflow.runtime import In, InputError, Learner, Out, Real, RunError, kernel, state
from corrflow.runtime.native.jit import is_kernel
from corrflow.runtime.registry import default_registry
from corrflow.runtime.testing.fixtures import LENGTH, RATE, example_block, example_inputs
from corrflow.runtime.testing.instrument import as_python

LEARNERS = {n: cls for n, cls in default_registry().all().items() if issubclass(cls, Learner)}
QUICK = "klms_filter", "parzen_classifier", "wiener_filter"


def forgeries(value):
    yield "zero", np.zeros_like(value)
    for number in -(10**6), -1, 10**6:
        yield number, np.full_like(value, number)
    for axis in range(value.ndim):
        yield f"short {axis}", np.take(value, range(value.shape[axis] - 1), axis)
        yield f"long {axis}", np.concatenate([value, value], axis)
        yield f"empty {axis}", np.take(value, [], axis)
    yield "deeper", value[..., None]
    yield "flat", value.reshape(-1)


def reads_out_of_bounds(block, inputs):
    """As Python, where every index is checked."""
    try:
        block(**inputs, rate=RATE)
    except (InputError, RunError) as error:
        cause = error.__cause__
        codes = [frame.f_code for frame, _ in traceback.walk_tb(cause and cause.__traceback__)]
        heads = [linecache.getline(code.co_filename, code.co_firstlineno) for code in codes]
        return isinstance(cause, IndexError) and any("@kernel" in head for head in heads)
    return False


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in QUICK else pytest.mark.slow) for n in LEARNERS]
)
def test_forged_models(name, tmp_path, monkeypatch):
    cls, path = LEARNERS[name], tmp_path / "model.npz"
    example = cls.spec.traits.examples[0]
    inputs = example_inputs(cls, LENGTH, "d")
    example_block(cls, example, tmp_path).replace(save_to=path)(**inputs, rate=RATE)
    model = dict(np.load(path))
    for module in [m for n, m in sys.modules.items() if n.startswith("corrflow.blocks.")]:
        for key, value in vars(module).items():
            if is_kernel(value):
                monkeypatch.setattr(module, key, value.py_func)
    example = {key: value for key, value in example.items() if key != "training"}
    block = example_block(as_python(cls), example, tmp_path).replace(load_from=path)
    given = {port: inputs[port][:24] for port in ("x", "desired") if port in inputs}
    try:
        block(**given, rate=RATE)
    except InputError:  # it does not go on learning
        block(**(given := {"x": given["x"]}), rate=RATE)
    x = given["x"]
    for other in x[..., :1], np.concatenate([x, x], -1):
        assert not reads_out_of_bounds(block, given | {"x": other})
    unsafe = []
    for key in model.keys() - {"block", "corrflow_model"}:
        for how, value in forgeries(model[key]):
            np.savez(path, **model | {key: value})
            unsafe += [(key, how)] * reads_out_of_bounds(block, given)
    assert not unsafe


def test_the_check_sees_a_kernel_that_trusts_its_model(tmp_path):
    class Trusting(Learner):
        table: np.ndarray = state(learned=True)

        @kernel
        def work(self, x: In[Real], y: Out[Real]):
            y[0] = self.table[3]

    np.savez(path := tmp_path / "m.npz", corrflow_model=1, block="trusting", **{"0/table": [1.0]})
    assert reads_out_of_bounds(as_python(Trusting)(load_from=path), {"x": [1.0]})


@pytest.fixture
def model(tmp_path, rng):
    NLMSFilter(save_to=tmp_path / "model.npz")(*rng.normal(size=(2, 500)))
    return tmp_path / "model.npz"


def refusal(path):
    try:
        NLMSFilter(load_from=path)(np.ones(9), np.ones(9))
    except RunError as error:
        assert f"load_from: {path.name} " in str(error)
        return str(error)
    return ""


@pytest.mark.parametrize("count", [60, pytest.param(30_000, marks=pytest.mark.slow)])
def test_damaged_bytes(model, count):
    np.savez_compressed(packed := io.BytesIO(), **np.load(model))
    originals, refused = (model.read_bytes(), packed.getvalue()), 0
    for seed in range(count):
        chance = random.Random(seed)
        content = bytearray(chance.choice(originals))
        start = chance.randrange(len(content))
        content[start : start + chance.choice([1, 1, 4, 9999])] = chance.randbytes(seed % 5)
        model.write_bytes(content)
        refused += bool(refusal(model))
    assert refused > count / 2


class Planted:
    def __reduce__(self):
        return pytest.fail, ("a pickle was run",)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.array(Planted()), "not a corrflow model"),
        ("text", "not all numbers"),
        (np.nan, "damaged"),
    ],
)
def test_only_numbers(model, value, message):
    arrays = dict(np.load(model))
    np.savez(model, **arrays | {max(key for key in arrays if "/" in key): value})
    assert message in refusal(model)


@pytest.mark.parametrize(("claimed", "message"), [(2**31, "over 1 GiB"), (200, "damaged")])
def test_a_bomb_is_not_unpacked(model, claimed, message):
    """Its header asks for 8 TB; the archive's directory may or may not own up to a large size."""
    with zipfile.ZipFile(model) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**40,)}
    np.lib.format.write_array_header_1_0(bomb := io.BytesIO(), header)
    with zipfile.ZipFile(model, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, bomb.getvalue() + bytes(2**20) if "/" in name else content)
        archive.infolist()[-1].file_size = claimed
    assert message in refusal(model)
