"""The conformance check that every block must pass, whatever it computes."""

import dataclasses
import itertools
import math
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..block.base import Block
from ..engine.stream import Stream
from ..errors import BlockError, CorrflowError, InputError
from ..faults import explain_fault
from ..flowgraph import Flowgraph
from ..plotting.panels import PlotSink
from .fixtures import (
    LENGTH,
    RATE,
    Arrays,
    example_block,
    example_files,
    example_inputs,
    example_types,
    player,
)
from .instrument import as_python, with_bounds_checks

_POISON = 0x41  # an ordinary number in every type, so that `y[n] += ...` shows too
_RAGGED = [0, 1, 2, 0, 31, 33, 1000, 1, 2048, 700]  # chunks: empty, and around a SIMD register
_TIMED_SECONDS = 0.05
_MOST_TIMED = 2**20


class ConformanceError(AssertionError):
    """A block breaks one of the runtime's promises."""


def check_block(cls: type[Block], *, bounds: bool = True) -> None:
    """Try a block with each of its `examples`, and raise `ConformanceError` at the first fault.

    With `bounds`, its kernels are compiled apart, to check every index. In an example, an input
    file may be `example.npy` or `example.csv`; the check provides both.
    """
    tried = with_bounds_checks(cls) if bounds else cls
    with example_files() as folder:
        for example in cls.spec.traits.examples:
            trial = _Trial(tried, example, folder)
            try:
                trial.run()
            except ConformanceError:
                raise
            except Exception as error:
                raise trial.failure(error) from error
        _check_parameters(cls, _Trial(cls, cls.spec.traits.examples[0], folder).block)


def throughput(cls: type[Block]) -> dict[str, float]:
    """Items per second through a call on arrays, with the first example, for each precision."""
    rates = {}
    with example_files() as folder:
        trial = _Trial(cls, cls.spec.traits.examples[0], folder)
        for dtype in ("d", "f") if cls.spec.inputs else ("d",):
            length, (items, seconds) = LENGTH, trial.timed(LENGTH, dtype)
            while seconds < _TIMED_SECONDS and length < _MOST_TIMED:
                length = min(8 * length, _MOST_TIMED)
                items, seconds = trial.timed(length, dtype)
            rates[f"in {np.dtype(dtype)}" if cls.spec.inputs else "out"] = items / seconds
    return rates


def _check_parameters(cls: type[Block], block: Block) -> None:
    """Require that unknown parameters, nonsense and values past the limits are refused."""
    bad: list[tuple[str, Any]] = [("no_such_parameter", 1)]
    for name, parameter in cls.spec.parameters.items():
        bad += [(name, object()), (name, math.nan)]
        for relation, limit in parameter.limits.items():
            outwards = {"gt": 0, "lt": 0, "ge": -1, "le": 1}[relation]
            bad.append((name, limit + outwards * max(abs(limit), 1)))
    for name, value in bad:
        try:
            block.replace(**{name: value})
        except InputError:
            continue
        raise ConformanceError(f"{cls.__name__} accepts {name}={value!r}.")


class _Trial:
    """All checks of a block with one of its examples."""

    def __init__(self, cls: type[Block], example: Mapping[str, Any], folder: Path):
        self.spec, self.example, self.folder = cls.spec, example, folder
        settings = ", ".join(f"{name}={value!r:.40}" for name, value in example.items())
        self.label = f"{cls.__name__}({settings})"
        try:
            self.block = example_block(cls, example, folder)
        except InputError as error:
            raise self.fault(
                f"cannot be made. Give its class line examples=[{{...}}]. {error}"
            ) from None
        self.outputs = list(cls.spec.outputs)
        self.drawn = False

    def fault(self, message: str) -> ConformanceError:
        return ConformanceError(f"{self.label} {message}")

    def failure(self, error: Exception) -> ConformanceError:
        """The fault for an exception. Native code does not know its line, so Python is asked."""
        if _is_bad_index(error):
            try:
                _Trial(as_python(self.spec.cls), self.example, self.folder).run()
            except Exception as again:
                error = again if _is_bad_index(again) else error
            return self.fault(f"uses an index out of range. {_account(error)}")
        return self.fault(f"fails: {_account(error)}")

    def timed(self, length: int, dtype: str) -> tuple[int, float]:
        """The items in a call, and the best of three times, the first of which may compile."""
        inputs, block, times = example_inputs(self.spec.cls, length, dtype), self.block, []
        if not inputs and "length" in self.spec.parameters:
            block = block.replace(length=length)
        for _ in range(3):
            started = time.perf_counter()
            output = Stream(block, RATE, 0, self.outputs[:1]).finish(**inputs)
            times.append(time.perf_counter() - started)
        return len(next(iter(inputs.values()), output)), min(times)

    def run(self) -> None:
        """Compare whole calls, streams and flowgraphs, in each number type and on short input."""
        ports = self.spec.inputs.values()
        for dtype in example_types(self.spec.cls):
            inputs = example_inputs(self.spec.cls, LENGTH, dtype)
            whole = self.streamed(inputs, [], poison=0)
            self.check_repeat(inputs, whole)
            self.check_precision(inputs, whole)
            self.compare(_CHUNKING, whole, self.streamed(inputs, _RAGGED))
            for chunk in (None, 7, 1000) if dtype == "d" else (None,):
                self.compare(
                    _CHUNKING.replace("when fed in chunks", f"in a flowgraph with chunk={chunk}"),
                    whole,
                    self.in_graph(inputs, chunk),
                )
        if ports and not self.spec.traits.example_inputs:
            whole_numbers = example_inputs(self.spec.cls, LENGTH, "h")
            as_floats = {
                n: a.astype(float) if a.dtype.char == "h" else a for n, a in whole_numbers.items()
            }
            if not any(port.kind == "anything" for port in ports):
                self.compare(
                    "gives another '{}' for integers",
                    self.streamed(as_floats, []),
                    self.streamed(whole_numbers, []),
                )
        for length in (0, 1, 2, 70):
            self.check_short(
                {
                    name: array[:length]
                    for name, array in example_inputs(self.spec.cls, LENGTH, "d").items()
                }
            )

    def check_repeat(self, inputs: Arrays, whole: Mapping[str, Any]) -> None:
        """Run again with other bytes in the outputs beforehand."""
        poisoned = self.streamed(inputs, [], poison=_POISON)
        if not (name := _first_unequal(whole, poisoned)):
            return
        self.compare(_LEAK, whole, self.streamed(inputs, [], poison=0))
        if name in self.outputs and len(whole[name]) == len(poisoned[name]):
            unwritten, length = _unequal_items(whole[name], poisoned[name]), len(whole[name])
            where = f"{len(unwritten):,} of the {length:,} items of '{name}'"
            if 0 < unwritten[0] == length - len(unwritten):
                raise self.fault(f"loses its tail: the last {where} are left unwritten.")
            raise self.fault(
                f"leaves output unwritten: {where}, from item {unwritten[0]:,} on. "
                "An output does not start as zeros: assign every item."
            )
        self.compare(_LEAK, whole, poisoned)

    def check_short(self, inputs: Arrays) -> None:
        """A block may refuse a short signal, but only in its own words."""
        try:
            whole = self.streamed(inputs, [])
        except CorrflowError as error:
            if _is_bad_index(error):
                raise
            if not isinstance(error.__cause__, BlockError):
                length = len(next(iter(inputs.values())))
                raise self.fault(f"fails on {length} samples: {_account(error)}") from error
            return
        self.compare(_CHUNKING, whole, self.streamed(inputs, [1] * 70))

    def check_precision(self, inputs: Arrays, outputs: Mapping[str, Any]) -> None:
        if {a.dtype.char for a in inputs.values()} & {*"fdFD"} in ({"f"}, {"F"}, {"f", "F"}):
            for name in self.outputs:
                if outputs[name].dtype.char in "dD":
                    raise self.fault(f"turns single precision into double at '{name}'.")

    def pieces(self, inputs: Arrays, sizes: list[int]) -> Iterator[Arrays]:
        for first, stop in itertools.pairwise([0, *itertools.accumulate(sizes), None]):
            yield {name: array[first:stop].copy() for name, array in inputs.items()}

    def streamed(
        self, inputs: Arrays, sizes: list[int], poison: int | None = None
    ) -> dict[str, Any]:
        """The outputs and reports of a stream with chunks of these sizes, and then the rest."""
        stream = Stream(self.block, RATE, 0, self.outputs)
        stream.services.poison = poison
        stream.draws, self.drawn = not self.drawn, True  # drawing is slow, and panels are compared
        *chunks, last = self.pieces(inputs, sizes)
        parts = []
        for chunk, size in zip(chunks, sizes, strict=True):
            parts.append(stream(**chunk) if inputs else stream(size))
            for array in chunk.values():
                array[:] = array[::-1]  # a caller may reuse its buffer
        parts.append(stream.finish(**last))
        arrays = {
            name: np.concatenate([part[index] for part in parts] if self.outputs[1:] else parts)
            for index, name in enumerate(self.outputs)
        }
        return arrays | self.side_effects(stream.report, stream.state)

    def in_graph(self, inputs: Arrays, chunk: int | None) -> dict[str, Any]:
        """The outputs and reports of the block in a flowgraph."""
        graph = Flowgraph()
        name = graph.add(self.block)
        for port, array in inputs.items():
            graph.connect(graph.add(player(array, f"play_{port}")), f"{name}.{port}")
        run = graph.prepare(chunk=chunk, keep=[f"{name}.{port}" for port in self.outputs])
        result = run.execute(figures=False)
        arrays = {port: result[f"{name}.{port}"] for port in self.outputs}
        for port, array in arrays.items():
            declared = run.plan.bindings[name].signals[port].length
            if declared not in (None, len(array)) and not array.dtype.names:
                raise self.fault(f"loses its tail: '{port}' has {len(array)} items of {declared}.")
        worker = run.network.nodes[name].worker
        return arrays | self.side_effects(worker.report(), worker.snapshot())

    def side_effects(self, report: Mapping[str, Any], block: Any) -> dict[str, Any]:
        effects = {f"report {key}": value for key, value in report.items()}
        if isinstance(block, PlotSink):
            return effects | {"panel": dataclasses.asdict(block.panel())}
        for name, parameter in self.spec.parameters.items():
            path = getattr(self.block, name)
            if "output" in parameter.kinds and path and path.suffix in (".csv", ".npy"):
                effects[path.name] = path.read_bytes()
        return effects

    def compare(self, message: str, expected: Mapping[str, Any], found: Mapping[str, Any]) -> None:
        if name := _first_unequal(expected, found):
            fault, _, advice = message.format(name).partition(". ")
            difference = _difference(expected.get(name), found.get(name))
            raise self.fault(f"{fault}: {difference}. {advice}".strip())


_CHUNKING = (
    "depends on chunking, and gives another '{}' when fed in chunks. Keep what carries over in "
    "`state()` fields, or ask for `history` or a `frame` in setup."
)
_LEAK = (
    "leaks state between runs, and gives another '{}' the second time. Declare what changes with "
    "`state()`, and take random numbers from self.context.random()."
)


def _is_bad_index(error: Exception) -> bool:
    cause = error.__cause__ or error
    return isinstance(cause, IndexError) and "per_step" not in str(cause)


def _account(error: Exception) -> str:
    return getattr(error, "message", None) or explain_fault(error)


def _first_unequal(expected: Mapping[str, Any], found: Mapping[str, Any]) -> str | None:
    for name in {**expected, **found}:
        try:
            np.testing.assert_equal(found.get(name), expected.get(name), strict=True)
        except AssertionError:
            return name
    return None


def _unequal_items(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    unequal = (a != b) & ((a == a) | (b == b))
    return np.flatnonzero(unequal.any(axis=tuple(range(1, unequal.ndim))))


def _difference(expected: Any, found: Any) -> str:
    if not (isinstance(expected, np.ndarray) and isinstance(found, np.ndarray) and found.ndim):
        return f"{found!s:.200}, not {expected!s:.200}"
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return f"{found.dtype} {found.shape}, not {expected.dtype} {expected.shape}"
    first = _unequal_items(expected, found)[0]
    return f"item {first:,} is {found[first]!s:.80}, not {expected[first]!s:.80}"
