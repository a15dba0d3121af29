import concurrent.futures
import os
import re
import shutil
import subprocess
import sys
import time

import numba
import numpy as np
import pytest
from sample_blocks import SoftClip

from corrflow.blocks.maths import overlap_save
from corrflow.runtime import kernel, simd
from corrflow.runtime.native import jit
from corrflow.runtime.native.jit import on_compile
from corrflow.runtime.simd import LANES, load, store


def mapped(function):
    @kernel
    def in_lanes(x, y):
        for n in range(0, len(x), LANES):
            store(y, n, function(load(x, n)))

    @kernel
    def one_by_one(x, y):
        for n in range(len(x)):
            y[n] = function(x[n])

    def call(x):
        results = np.empty((2, len(x)), x.dtype)
        in_lanes(x, results[0])
        one_by_one(x, results[1])
        return results

    return call


@pytest.mark.parametrize(("dtype", "error"), [("f4", 4e-7), ("f8", 1e-15)])
def test_exp2_and_log2(dtype, error):
    info = np.finfo(dtype)
    t = np.linspace(info.minexp + 1, info.maxexp - 1, 100_001).astype(dtype)
    for y in mapped(simd.exp2)(t):
        np.testing.assert_allclose(y, np.exp2(t.astype(np.longdouble)), rtol=error)
    x = np.r_[np.exp2(t), info.smallest_subnormal, info.tiny / 3, 1 + info.eps].astype(dtype)
    for y in mapped(simd.log2)(x):
        np.testing.assert_allclose(y, np.log2(x.astype(np.longdouble)), rtol=error)
    special = np.array([0, -np.inf, np.inf, np.nan, -1e30, 1e30], dtype)
    np.testing.assert_array_equal(
        mapped(simd.exp2)(special), [[1, 0, np.inf, np.nan, 0, np.inf]] * 2
    )
    np.testing.assert_array_equal(
        mapped(simd.log2)(special[:5]), [[-np.inf, np.nan, np.inf, np.nan, np.nan]] * 2
    )


@kernel
def formula(x, y):
    sums = simd.zeros(x)
    for n in range(0, len(x), LANES):
        v = load(x, n)
        z = (
            (2.0 - v) * simd.conj(v) / (v + 9.0)
            + simd.minimum(abs(v), 1.0)
            - simd.from_parts(x, v.imag, v.real)
        )
        store(y, n, simd.where((v.real > 0.0) | (simd.abs2(v) < 0.5), z, -v))
        sums += v
    return simd.total(sums)


@pytest.mark.parametrize("dtype", "fdFD")
@pytest.mark.parametrize("length", [0, 1, 31, 32, 77])
def test_lanes_agree_with_their_python_bodies_and_stay_in_bounds(rng, dtype, length):
    x = rng.standard_normal(2 * length).view(complex)
    x = (x if dtype in "FD" else x.real).astype(dtype)
    native, python = np.full((2, length + LANES), 7, dtype)
    assert formula(x, native[:length]) == pytest.approx(x.sum(), rel=1e-4)
    formula.py_func(x, python[:length])
    np.testing.assert_allclose(native, python, rtol=1e-5, atol=1e-6)


def test_new_values_and_lengths_compile_nothing():
    SoftClip(level=1)(np.ones(3))
    compiled = []
    with on_compile(lambda: compiled.append(1)):
        SoftClip(level=7)(np.ones(999))
    assert not compiled


SCRIPT = """
import helper
from corrflow.runtime import Block, In, Out, Real, kernel
from corrflow.runtime.native.jit import on_compile

class Scale(Block):
    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        y[0] = helper.scale(x[0])

compiled = []
with on_compile(lambda: compiled.append(1)):
    print(Scale()([1.0])[0], bool(compiled))
"""
HELPER = """
from numba.extending import overload
from corrflow.runtime import kernel
FACTOR = {factor}

def extra(): ...

@overload(extra)
def _():
    return lambda: {extra}

@kernel(inline=False)
def scale(x):
    return FACTOR * x {sign} extra()
"""


@pytest.fixture
def run_script(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)

    def run(cache=tmp_path / "cache", **helper):
        if helper:
            (tmp_path / "helper.py").write_text(HELPER.format(**helper))
        environment = os.environ | {"CORRFLOW_CACHE": str(cache)}
        return subprocess.check_output(
            [sys.executable, "-B", "script.py"], cwd=tmp_path, env=environment, text=True
        ).strip()

    return run


def test_cache_is_used_but_never_stale(run_script):
    assert run_script(factor=2, extra=1, sign="+") == "3.0 True"
    assert run_script() == "3.0 False"
    assert run_script(factor=5, extra=1, sign="+") == "6.0 True"
    assert run_script(factor=5, extra=1, sign="-") == "4.0 True"
    assert run_script(factor=5, extra=3, sign="-") == "2.0 True"


def test_cache_survives_crowds_damage_and_absence(run_script, tmp_path):
    assert run_script(tmp_path / "script.py/impossible", factor=2, extra=1, sign="+") == "3.0 True"
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert {output[:3] for output in pool.map(lambda _: run_script(), range(4))} == {"3.0"}
    assert run_script() == "3.0 False"
    for path in (tmp_path / "cache/kernels").iterdir():
        path.write_bytes(path.read_bytes()[:-100])
    assert run_script() == "3.0 True"


def test_a_loop_vectorises_through_helpers_that_take_arrays(tmp_path, monkeypatch):
    monkeypatch.setenv("CORRFLOW_CACHE", str(tmp_path))  # cached code cannot be inspected
    values = np.ones(4096, "f")
    caller = kernel(lambda a, b, c, size: overlap_save._split(a, b, c, size, 1))
    caller.compile((numba.typeof(values),) * 3 + (numba.intp,))
    (code,) = caller.inspect_llvm().values()
    assert re.search(r"fmul [a-z ]*<\d+ x float>", code)


def test_complex_products_follow_the_textbook_on_every_python():
    @kernel
    def products(a, b):
        total = a
        total *= b
        return a * b, total, 2 * a, a * np.float32(0.5)

    assert products(1 + 2j, 3 - 1j) == (5 + 5j, 5 + 5j, 2 + 4j, 0.5 + 1j)
    # The branches with which Python 3.14 recovers this infinity keep loops from vectorising.
    assert np.isnan(products(complex(np.inf, np.inf), 1 + 0j)[0].real)


def test_a_numba_that_lacks_a_private_name_is_refused_in_words():
    script = (
        "from numba.core import bytecode; del bytecode.FunctionIdentity._unique_ids\n"
        "from corrflow.runtime import kernel"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "corrflow cannot work with numba" in done.stderr.splitlines()[-1]
    assert "_unique_ids" in done.stderr.splitlines()[-1]


def test_array_arguments_keep_their_values_and_leak_nothing():
    @kernel(inline=False)
    def weighted(given):
        values, (weight, more) = given
        return weight * values[1:].sum() + more[0]

    @kernel
    def caller(values):
        return weighted((values, (2.0, values + 10)))

    values = np.arange(3.0)
    before = sys.getrefcount(values)
    assert caller(values) == 16
    assert sys.getrefcount(values) == before


def test_an_array_that_leaves_a_helper_outlives_its_other_names():
    @kernel(inline=False)
    def tail(values):
        return values[1:]

    @kernel(inline=False)
    def keep(values, kept):
        kept.append(values[1:])

    @kernel
    def caller(count):
        returned, kept = tail(np.full(count, 1.0)), [np.zeros(1)]
        keep(np.full(count, 2.0), kept)
        others = np.full(count, 7.0), np.full(count, 7.0)  # they would take over freed memory
        return returned.sum(), kept[1].sum(), others

    assert caller(50)[:2] == (49, 98)


def test_kernels_and_other_numba_functions_can_call_each_other():
    double = kernel(inline=False)(lambda x: 2 * max(x, 0))
    triple = kernel(lambda x: double(x) + x)
    foreign = numba.njit(lambda x: triple(x) + 1)
    assert foreign(2) == 7
    assert kernel(lambda x: foreign(x) + triple(x))(2) == 13


def test_a_helper_may_need_a_constant():
    pick = kernel(lambda pair, index: pair[index])
    assert kernel(lambda: pick((1, "one"), 1))() == "one"


def test_kernels_that_are_old_or_too_many_are_evicted(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_MOST_CACHE_BYTES", 25)
    for name, days, size in ("new", 0, 10), ("used", 1, 10), ("third", 2, 10), ("old", 100, 0):
        (path := tmp_path / "full" / name).parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(size))
        os.utime(path, (time.time() - days * 86_400,) * 2)
    shutil.copytree(tmp_path / "full", tmp_path / "roomy")
    jit._evict(tmp_path / "full")
    assert sorted(path.name for path in (tmp_path / "full").iterdir()) == ["new", "used"]
    monkeypatch.setattr(jit, "_MOST_CACHE_BYTES", 100)
    jit._evict(tmp_path / "roomy")
    assert sorted(path.name for path in (tmp_path / "roomy").iterdir()) == ["new", "third", "used"]
