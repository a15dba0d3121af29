"""Looking at a wire that has no sink."""

import collections
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime.block.signal import Signal
from corrflow.runtime.errors import InputError
from corrflow.runtime.graph.model import Connection, Entry, Graph, Pin
from corrflow.runtime.plan.planner import Plan, plan
from corrflow.runtime.plan.resolve import Options, resolve
from corrflow.runtime.plotting.panels import Image, Line, Panel, event_table, time_axis

from ..outline import Outline

MOST_VALUES = 2**24
_RECENT_SECONDS, _RECENT_ITEMS = 2, 4096
_MOST_LINES, _MOST_EVENTS = 16, 10_000
_PREVIEW_COLUMNS = 1000
_SINK = "probe-sink"


class Probe:
    """Keeps the latest items of a wire: of an endless one, a couple of seconds."""

    def __init__(self, pin: Pin, signal: Signal, first: int = 0, most_values: int = MOST_VALUES):
        self.pin, self.signal, self.first = pin, signal, first
        self.room = max(most_values // math.prod(signal.shape), 1)
        if signal.is_events:
            self.room = _MOST_EVENTS
        elif signal.endless:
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
        if signal.is_events:
            return Panel(title, [event_table(signal, items)])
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


def probe_plan(graph: Graph, pin: Pin, seed: int = 0) -> Plan:
    """The blocks that an output depends on, with none that writes, listens or plays."""
    graph = graph.without_blocks(graph.blocks.keys() - graph.upstream_of(pin.block))
    graph = graph.with_block(_SINK, Entry("null_sink"))
    graph = graph.with_connections([Connection(pin, Pin(_SINK))])
    settings: dict[str, Any] = {}
    for name, block in resolve(graph, Options(overwrite=True)).blocks.items():
        if not block.spec.outputs and name != _SINK:  # a subgraph may bring sinks along
            settings[f"{name}.enabled"] = False
        elif block.spec.family == "live":
            raise InputError("It has a live block before it, so run the flowgraph.")
        for key, parameter in block.spec.parameters.items():
            if "output" in parameter.kinds:
                settings[f"{name}.{key}"] = ""
    return plan(graph, Options(settings, seed=seed))


def runs_forever(plan: Plan) -> bool:
    sinks = [binding for binding in plan.bindings.values() if not binding.outlets]
    return any(
        binding.inlets and all(inlet.signal.endless for inlet in binding.inlets.values())
        for binding in sinks
    )
