"""The edits and questions that concern variables: sliders, formulas and a subgraph's parameters."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from corrflow.runtime.block.parameters import Param
from corrflow.runtime.block.spec import FILE_KEYS
from corrflow.runtime.block.units import has_unit
from corrflow.runtime.editing.uses import variables_behind
from corrflow.runtime.graph.model import Graph

from .edits import Infos, variable_of, with_section
from .engine.messages import ParameterInfo

STEPS = 1000
_AMOUNT = re.compile(r"\s*([-+]?\d*\.?\d+(?:[eE][-+]?\d+)?)([^.]*)")  # 10 ms, but not 100.hea


class Scale(NamedTuple):
    """A slider's range."""

    low: float
    high: float
    log: bool = False

    @classmethod
    def around(cls, value: float, param: Param) -> "Scale":
        """The declared limits where they are near; otherwise a useful range about the value."""
        low = next((limit for limit in (param.gt, param.ge) if limit is not None), -math.inf)
        high = next((limit for limit in (param.lt, param.le) if limit is not None), math.inf)
        if param.gt == 0 and value > 0 and (high > 20 * value):
            return cls(value / 100, min(value * 100, high), True)
        reach = 4 * (abs(value) or 0.25)
        if high - low > 25 * reach:
            low, high = max(low, -reach), min(high, reach)
        return cls(low, high, False)

    @classmethod
    def read(cls, written: Any) -> "Scale | None":
        """From `[least, greatest]` or `[least, greatest, log]`."""
        match written:
            case [int() | float() as low, int() | float() as high, *rest] if rest in ([], ["log"]):
                if 0 < high - low < math.inf and (low > 0 or not rest):
                    return cls(low, high, bool(rest))
        return None

    def written(self) -> list[Any]:
        ends = [int(end) if float(end).is_integer() else float(f"{end:.6g}") for end in self[:2]]
        return [*ends, "log"] if self.log else ends

    def value(self, step: int) -> float:
        part = step / STEPS
        if self.log:
            return float(f"{self.low * (self.high / self.low) ** part:.3g}")
        digits = 3 - math.floor(math.log10(self.high - self.low or 1))
        return round(self.low + part * (self.high - self.low), digits)

    def step(self, value: float) -> int:
        value = min(max(value, self.low), self.high)
        if self.log:
            return round(STEPS * math.log(value / self.low, self.high / self.low))
        return round(STEPS * (value - self.low) / (self.high - self.low or 1))


def amount(written: Any) -> tuple[float, str] | None:
    """Split a plain value such as 3 or `10 ms` into its number and unit. A formula has none."""
    if type(written) in (int, float) and math.isfinite(written):
        return written, ""
    match = _AMOUNT.fullmatch(written) if has_unit(written) else None
    return (float(match[1]), match[2]) if match else None


def formula_of(graph: Graph, block: str, key: str) -> str | None:
    """Return the formula that a slider on a parameter would replace, if there is one."""
    written = graph.blocks[block].parameters.get(key)
    if isinstance(written, str):
        written = graph.variables.get(written.removeprefix("$"), written)
    return written if isinstance(written, str) and not amount(written) else None


def uses_of(graph: Graph, infos: Infos, name: str) -> Iterator[tuple[str, ParameterInfo, bool]]:
    """Yield each block and parameter that depend on a variable, and whether it is just that."""
    for block, entry in graph.blocks.items():
        for key, written in entry.parameters.items():
            if (info := infos[block].parameters.get(key)) and name in variables_behind(
                graph, [written]
            ):
                yield block, info, written in (name, f"${name}")


def _listed_controls(graph: Graph) -> dict[str, Any]:
    section = graph.sections.get("controls")
    return section if isinstance(section, dict) else {}


def controls_of(graph: Graph) -> dict[str, Scale]:
    scales = {name: Scale.read(written) for name, written in _listed_controls(graph).items()}
    return {name: scale for name, scale in scales.items() if scale and name in graph.variables}


def with_control(graph: Graph, name: str, scale: Scale | None) -> Graph:
    """Give a variable a slider, or with None take it away."""
    controls = _listed_controls(graph) | {name: scale and scale.written()}
    return with_section(graph, "controls", {k: v for k, v in controls.items() if v or k != name})


def first_scale(graph: Graph, infos: Infos, name: str) -> Scale:
    """Choose a slider's range from the limits of a parameter that is the variable, if any."""
    value, unit = amount(graph.variables[name]) or (0, "")
    for _, info, directly in uses_of(graph, infos, name):
        if directly and not unit:
            return Scale.around(value, info.param)
    return Scale(min(2 * value, 0), max(2 * value, 0)) if value else Scale(-1, 1)


def parameters_of(graph: Graph) -> list[str]:
    """The variables that a graph which uses this one as a block may set."""
    listed = graph.sections.get("parameters") or []
    return [str(name) for name in (listed if isinstance(listed, dict | list) else [listed])]


def with_parameter(graph: Graph, name: str, is_parameter: bool) -> Graph:
    if is_parameter == (name in parameters_of(graph)):
        return graph
    names = [each for each in parameters_of(graph) if each != name] + (
        [name] if is_parameter else []
    )
    helps = graph.sections.get("parameters")
    listed = {each: helps.get(each, "") for each in names} if isinstance(helps, dict) else names
    return with_section(graph, "parameters", listed)


def promoted(graph: Graph, block: str, key: str, value: Any) -> tuple[Graph, str]:
    """Make a parameter a variable with this value, unless it is one. Returns that one's name."""
    if name := variable_of(graph, block, key):
        return graph, name
    name = key
    while name in graph.variables or name in FILE_KEYS:
        name = f"{block}_{name}".replace("-", "_")
    return graph.with_variable(name, value).with_parameter(block, key, f"${name}"), name


def without_variable(graph: Graph, name: str) -> Graph:
    graph = with_parameter(graph, name, False)
    graph = with_control(graph, name, None) if name in _listed_controls(graph) else graph
    return replace(graph, variables={k: v for k, v in graph.variables.items() if k != name})
