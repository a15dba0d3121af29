"""Expressions in flowgraphs. They do arithmetic, and cannot run code."""

import ast
import functools
import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import simpleeval

from ..errors import BlockError, suggestion
from ..limits import MAX_LENGTH, MAX_NUMBER_BITS

CONSTANTS = {
    "pi": math.pi,
    "e": math.e,
    "inf": math.inf,
    "true": True,
    "false": False,
    "null": None,
}
FUNCTIONS: dict[str, Any] = {
    **{
        name: getattr(math, name)
        for name in ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "floor", "ceil")
    },
    "abs": abs,
    "min": min,
    "max": max,
    "int": int,
    "round": lambda number, digits=None: round(number, digits and max(digits, -400)),
    "from_db": lambda decibels: 10 ** (decibels / 20),
}
_FAILURES = ArithmeticError, ValueError, TypeError, RecursionError
_NODES = (
    ast.Constant,
    ast.Name,
    ast.UnaryOp,
    ast.BinOp,
    ast.BoolOp,
    ast.Compare,
    ast.IfExp,
    ast.Call,
)


@functools.lru_cache(4096)
def parse(text: str) -> ast.expr:
    """The tree of an expression, in which `^` is a power. Raises `BlockError`."""
    if len(text) > MAX_LENGTH:
        raise BlockError(f"an expression may have at most {MAX_LENGTH:,} characters.")
    try:
        with warnings.catch_warnings(action="ignore"):  # of Python's own, as for '\d' or 1if
            tree = ast.parse(text.strip().replace("^", "**"), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise BlockError(f"{text!r:.80} is not a number or an expression.") from None
    if not all(
        isinstance(n, (*_NODES, ast.List)) for n in ast.walk(tree) if isinstance(n, ast.expr)
    ):
        raise BlockError(f"{text!r:.80} is more than arithmetic on numbers and variables.")
    return tree


def names_in(tree: ast.expr) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _bounded(operation: Any) -> Any:
    """Keep an operator to numbers of a sane size, so that it cannot fill the memory."""

    def apply(a: Any, b: Any) -> Any:
        for operand in a, b:
            if not isinstance(operand, int | float | complex):
                raise TypeError(f"{operand!r:.60} is not a number")
        result = operation(a, b)
        if isinstance(result, int) and result.bit_length() > MAX_NUMBER_BITS:
            raise OverflowError("the result is too large")
        return result

    return apply


def _power(base: Any, exponent: Any) -> Any:
    return (base if isinstance(base, complex) or abs(exponent) <= 64 else float(base)) ** exponent


_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod)
_OPERATORS = {
    node: _bounded(function) if node in _ARITHMETIC else function
    for node, function in simpleeval.DEFAULT_OPERATORS.items()
    if node not in (ast.LShift, ast.RShift)
} | {ast.Pow: _bounded(_power)}


def _constant(name: str) -> Any:
    if name not in CONSTANTS:
        raise BlockError(f"there is no variable '{name}'.")
    return CONSTANTS[name]


def evaluate(
    text: str,
    value_of: Callable[[str], Any] = _constant,
    make_list: Callable[[Iterable[Any]], list[Any]] = list,
) -> Any:
    """The value of an expression, with `value_of` giving its variables. Raises `BlockError`."""
    evaluator = simpleeval.SimpleEval(_OPERATORS, FUNCTIONS, lambda node: value_of(node.id))
    evaluator.nodes[ast.List] = lambda node: make_list(map(evaluator._eval, node.elts))
    try:
        return evaluator.eval(text, previously_parsed=parse(text))
    except BlockError:
        raise
    except simpleeval.FunctionNotDefined as error:
        name = error.func_name
        raise BlockError(f"there is no function '{name}'. {suggestion(name, FUNCTIONS)}") from None
    except (simpleeval.InvalidExpression, *_FAILURES) as error:
        raise BlockError(f"cannot work out {text!r:.80}: {error}.") from None
