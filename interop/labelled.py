"""A block's call on labelled arrays. The runtime hands the call over when an input is one."""

import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd

from corrflow.runtime import Block
from corrflow.runtime.engine.stream import Stream

from .containers import Container, container_of
from .event_tables import as_events, as_table, timeline_of_events
from .timeline import Timeline


def call(block: Block, stream: Stream, inputs: Mapping[str, Any]) -> Any:
    """Run a block on inputs by port. Its results are of the kind of its first input of samples."""
    given = [port for name, port in block.spec.inputs.items() if name in inputs]
    containers = {p.name: container_of(inputs[p.name], p.name) for p in given if p.kind != "events"}
    tables = {port.name: inputs[port.name] for port in given if port.kind == "events"}
    leader = next(iter(containers.values()), None)
    if leader:
        timeline = Timeline.of(leader.index, stream.rate)
    elif containers:
        timeline = Timeline(pd.RangeIndex(0), stream.rate)
    else:
        timeline = timeline_of_events(tables, stream.rate)
    if timeline.is_uneven and not block.spec.traits.elementwise:
        warnings.warn(
            f"{block.spec.name}: the times of its input are not evenly spaced, so they give no "
            "sample rate, and the samples are taken one after the other. Resample them first.",
            stacklevel=5,
        )

    arrays = dict(inputs) | {name: as_events(t, name, timeline) for name, t in tables.items()}
    stream.descriptions = dict.fromkeys(inputs, timeline.timing)
    for name, container in containers.items():
        if container:
            arrays[name] = container.values
            stream.descriptions[name] = _description(container, timeline, stream.rate)
    result = stream.finish(**arrays)

    if not stream.outputs or (containers and not leader):
        return result
    outputs = [result] if len(stream.outputs) == 1 else list(result)
    for place, name in enumerate(stream.outputs):
        items, signal = outputs[place], stream.signals[name]
        if signal.is_events:
            outputs[place] = as_table(items, signal, timeline)
        elif leader:
            outputs[place] = leader.like(items, timeline.index_for(signal, len(items)), signal)
    return outputs[0] if len(outputs) == 1 else type(result)(*outputs)


def _description(container: Container, first: Timeline, rate: float | None) -> dict[str, Any]:
    """The fields of an input's `Signal`. Without a clock of its own, it is on the first input's."""
    timeline = first
    if first.is_clock and container.index is not first.index:
        own = Timeline.of(container.index, rate)
        timeline = own if own.is_clock else first
    return timeline.timing | {"unit": container.unit, "axes": container.axes}
