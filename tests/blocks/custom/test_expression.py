import numpy as np
import pytest

from corrflow.blocks import Expression
from corrflow.runtime import InputError, RunError
from corrflow.runtime.native.jit import on_compile

REAL = {
    "2 * 10^3 * x - a / 4": lambda x, a: 2000 * x - a / 4,
    "-x^2 + a^-3 + abs(x)^1.5": lambda x, a: -(x**2) + a**-3.0 + abs(x) ** 1.5,
    "x // a + x % a": lambda x, a: x // a + x % a,
    "x if -1 < x <= a else 7": lambda x, a: np.where((x > -1) & (x <= a), x, 7),
    "(x >= 0 and not a > 0) or x != x": lambda x, a: (x >= 0) & ~(a > 0),
    "min(x, a, 1) + max(x, a) + clip(x, -1, 2)": lambda x, a: (
        np.minimum(np.minimum(x, a), 1) + np.maximum(x, a) + np.clip(x, -1, 2)
    ),
    "floor(x) + 9 * ceil(a) + 99 * int(x) + sign(a)": lambda x, a: (
        np.floor(x) + 9 * np.ceil(a) + 99 * np.trunc(x) + np.sign(a)
    ),
    "round(floor(4 * x) / 4)": lambda x, a: np.round(np.floor(4 * x) / 4),
    "exp(x) * sqrt(abs(a)) + from_db(x)": lambda x, a: np.exp(x) * abs(a) ** 0.5 + 10 ** (x / 20),
    "log(x^2) + log2(a^2) + log10(x^2)": lambda x, a: np.log(x**2) + np.log2(a**2) + np.log10(x**2),
    "atan2(x, a) + atan(x) + tan(a)": lambda x, a: np.arctan2(x, a) + np.arctan(x) + np.tan(a),
    "tanh(1) + pi": lambda x, a: np.tanh(1) + np.pi + 0 * x,
}
COMPLEX = {
    "x * conj(a) - 2j / x + x^3": lambda x, a: x * a.conj() - 2j / x + x**3,
    "exp(x) + log(a) + sqrt(x)": lambda x, a: np.exp(x) + np.log(a) + np.sqrt(x),
    "x^a + x^0.3": lambda x, a: x**a + x**0.3,
    "where(real(x) > imag(a), x, 1)": lambda x, a: np.where(x.real > a.imag, x, 1),
    "abs(x) + angle(a)": lambda x, a: abs(x) + np.angle(a),
}


@pytest.mark.parametrize("formula", REAL | COMPLEX)
def test_formulas_agree_with_numpy(rng, formula):
    x, a = 2 * rng.standard_normal((2, 1000))
    if formula in COMPLEX:
        x, a = x + 1j * x[::-1], a + 1j * a[::-1]
    expected, y = (REAL | COMPLEX)[formula](x, a), Expression(formula=formula)(x, a)
    assert np.iscomplexobj(y) == np.iscomplexobj(expected)
    np.testing.assert_allclose(y, expected, 1e-12, 1e-13)


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize("name", ["sin", "cos", "tanh"])
def test_vector_functions_are_accurate_at_every_scale(rng, name, dtype):
    x = (rng.choice([-1, 1], 50_000) * 10 ** rng.uniform(-20, 25, 50_000)).astype(dtype)
    y, exact = Expression(formula=f"{name}(x)")(x), getattr(np, name)(x.astype(float))
    assert y.dtype == dtype
    scale = 1 if name == "cos" else np.minimum(abs(x), 1)
    assert np.max(abs(y - exact) / scale) < 4 * np.finfo(dtype).eps


def test_a_carrier_keeps_its_phase_in_single_precision():
    x, n = np.ones((300_000, 2), "f"), np.arange(300_000)[:, None]
    y = Expression(formula="x * exp(2j * pi * 3001 * t) + n % 2")(x, rate=8000)
    assert y.dtype == "F"
    np.testing.assert_allclose(y, x * np.exp(2j * np.pi * 3001 * n / 8000) + n % 2, atol=3e-7)


def test_a_new_formula_compiles_nothing():
    Expression(formula="x + a")([1.0], [1.0])
    with on_compile(pytest.fail):
        assert Expression(formula="sqrt(x^2 + a^2)")([3.0], [4.0]) == 5


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x.real", "more than arithmetic"),
        ("open(1)", "no function 'open'"),
        ("x + 'a'", "not a number"),
        ("x +", "not a number or an expression"),
        ("x + b", "'b' is no variable and no connected input"),
        ("sine(x)", "Did you mean 'sin'"),
        ("sin(x, x)", "wrong number"),
        ("x | 1", "operator"),
        ("x * 1j > 0", "needs a real value"),
        ("x * t", "needs the sample rate"),
        ("x" + "+x" * 999, "too deeply nested"),
    ],
)
def test_bad_formulas_are_refused(formula, message):
    with pytest.raises(InputError, match=message):
        Expression(formula=formula)([1.0])


@pytest.mark.parametrize("formula", ["log(x)", "max(0, sqrt(x))"])
def test_leaving_the_range_stops_the_run(formula):
    with pytest.raises(RunError, match="at sample 2"):
        Expression(formula=formula)([1.0, 2.0, -1.0])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x * $sum", 3 * 3),
        ("x * sum + $low^2 + low^2", 3 * 3 + 4 + 4),
        ("$shape * 2", (3 - -2) * 2),
        ("x * a + 1e1 + $n", 3 * 5 + 10 + 4),
        ("x * n", "'n' is both a signal and a variable"),
    ],
)
def test_variables_enter_as_values(load, formula, expected):
    graph = load(f"""
        variables: {{sum: 1 + 2, low: -2, shape: x - $low, a: 5, n: 4, e1: 0}}
        blocks:
          source: {{type: constant_source, value: 3, length: 1}}
          maths: {{type: expression, formula: {formula}}}
        connections: [source -> maths]
    """)
    if isinstance(expected, str):
        assert expected in graph.check()[0].message
    else:
        assert graph.run()["maths"] == expected
