"""A wire as a panel: the beginning of a file, or items that are too wide for lanes."""

import collections
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime.block.signal import Signal
from corrflow.runtime.graph.model import Graph, Pin
from corrflow.runtime.plan.planner import Plan, plan
from corrflow.runtime.plan.resolve import Options
from corrflow.runtime.plotting.panels import Image, Line, Panel, time_axis

from ..outline import Outline
from ..ports import port_blocks
from .hosting import silencing, upstream, with_sinks

MOST_VALUES = 2**24
_RECENT_SECONDS, _RECENT_ITEMS = 2, 4096
_MOST_LINES = 16
_PREVIEW_COLUMNS = 1000


class Probe:
    """Keeps the latest items of a wire: of an endless one, a couple of seconds."""

    def __init__(self, pin: Pin, signal: Signal, first: int = 0, most_values: int = MOST_VALUES):
        self.pin, self.signal, self.first = pin, signal, first
        self.room = max(most_values // math.prod(signal.shape), 1)
        if signal.endless:
            recent = round(_RECENT_SECONDS * signal.rate) if signal.rate else _RECENT_ITEMS
            self.room = min(self.room, max(recent, 64), 2**17)
        self.chunks = collections.deque([np.empty((0, *signal.shape), signal.dtype)])
        self.count = 0

    def __call__(self, items: NDArray[Any]) -> None:
        self.chunks.append(items.copy())
        self.count += len(items)
        while self.count - len(self.chunks[0]) >= self.room:
            gone = len(self.chunks.popleft())
            self.count, self.first = self.count - gone, self.first + gone

    @property
    def is_full(self) -> bool:
        return self.count >= self.room

    def panel(self) -> Panel:
        signal, items = self.signal, np.concatenate(list(self.chunks))
        skipped = max(len(items) - self.room, 0) if signal.endless else 0
        first, items = self.first + skipped, items[skipped:]
        title = f"{self.pin}: {signal}"
        if first and not signal.endless:
            title += f", the last {len(items):,}"
        if len(signal.shape) > 1:
            latest = [_real(item).reshape(len(item), -1) for item in items[-1:]]
            images = [Image(m.T, (0, m.shape[1]), (0, len(m)), signal.unit) for m in latest]
            return Panel(f"{title}, the latest", images, "Column", "Row", square=not signal.axes)
        times = signal.start + np.arange(first, first + len(items)) * signal.period
        if math.prod(signal.shape) > _MOST_LINES and len(items):
            y_label, y_range = _scale(signal)
            x_range = times[0], times[-1] + signal.period
            image = Image(_real(items), x_range, y_range, signal.unit)
            return Panel(title, [image], y_label=y_label, **time_axis(signal))
        names = signal.channel_names[:_MOST_LINES] if signal.shape else [""]
        parts: Any = (
            {"real": np.real, "imaginary": np.imag} if signal.dtype.kind == "c" else {"": _real}
        )
        lines = [
            Line(times, part(column), f"{name} {suffix}".strip())
            for name, column in zip(names, np.atleast_2d(items.T), strict=False)
            for suffix, part in parts.items()
        ]
        return Panel(title, lines, y_label=signal.unit, **time_axis(signal))


def _real(values: NDArray[Any]) -> Any:
    kind = values.dtype.kind
    return abs(values) if kind == "c" else values if kind == "f" else values.astype(float)


def _scale(signal: Signal) -> tuple[str, tuple[float, float]]:
    """The label and range of a vector's axis. Only an even scale can be an image's."""
    for name, values, unit in signal.axes[:1]:
        scale = np.asarray(values)
        if scale.dtype.kind in "if" and len(scale) > 1 and np.allclose(np.diff(scale, 2), 0):
            return name.capitalize() + f" ({unit})" * bool(unit), (scale[0], scale[-1])
    return "Index", (0, signal.shape[0])


def thinned(panel: Panel) -> Panel:
    """The panel with no more points than a screen can show, and all of its extremes."""
    layers = list(panel.layers)
    for index, layer in enumerate(layers):
        if isinstance(layer, Line) and len(layer.x) > 4 * _PREVIEW_COLUMNS and not panel.log_x:
            x, y = Outline(layer.x, layer.y, indexed=False).within(
                -np.inf, np.inf, _PREVIEW_COLUMNS
            )
            layers[index] = replace(layer, x=x, y=y)
    return replace(panel, layers=layers)


def probe_plan(graph: Graph, pin: Pin) -> Plan:
    """The blocks that an output depends on, with none that writes, listens or plays."""
    graph = with_sinks(upstream(graph, [pin.block]), [pin])
    graph = graph.without_blocks(port_blocks(graph))
    return plan(graph, Options(silencing(graph)))


def runs_forever(plan: Plan) -> bool:
    sinks = [binding for binding in plan.bindings.values() if not binding.outlets]
    return any(
        binding.inlets and all(inlet.signal.endless for inlet in binding.inlets.values())
        for binding in sinks
    )
