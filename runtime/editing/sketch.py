"""A flowgraph as a small SVG picture, which needs neither Qt nor a display."""

import html
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..errors import printable
from ..graph.model import Entry, Graph
from .arrange import COLUMN, arrange

_WIDTH, _LINE, _MARGIN = 190, 17, 12
_CHARACTERS = 27  # of a line that fit into a block
_MOST_PARAMETERS = 3
_INK = "#4a5563"

Places = Mapping[str, tuple[float, float]]


def sketch(graph: Graph, dropped: Collection[str]) -> str:
    """The blocks in columns along the flow, without those that are switched off."""
    lines = {name: _lines(name, e) for name, e in graph.blocks.items() if name not in dropped}
    heights = {name: _LINE * (len(text) + 0.8) for name, text in lines.items()}
    places = arrange(graph, heights)
    width = max((x + _WIDTH for x, _ in places.values()), default=0) + 2 * _MARGIN
    height = max((y + heights[name] for name, (_, y) in places.items()), default=0) + 2 * _MARGIN
    parts = [*_wires(graph, places, heights)]
    parts += [_block(text, *places[name], heights[name]) for name, text in lines.items()]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" style="max-width:100%" '
        f'viewBox="{-_MARGIN} {-_MARGIN} {width:.0f} {height:.0f}" font-family="sans-serif" '
        f'font-size="12" fill="{_INK}">{"".join(parts)}</svg>'
    )


def _lines(name: str, entry: Entry) -> list[str]:
    """A block's name, its type and its first parameters, as written."""
    written = list(entry.parameters.items())[:_MOST_PARAMETERS]
    return [name, entry.type, *(f"{key}: {_brief(value)}" for key, value in written)]


def _brief(value: Any) -> str:
    return str(value) if isinstance(value, str | int | float | None) else "[…]"


def _text(line: str) -> str:
    """A line that fits, without the control characters that XML forbids."""
    shown = line if len(line) <= _CHARACTERS else line[: _CHARACTERS - 1] + "…"
    return html.escape(printable(shown))


def _block(lines: list[str], x: float, y: float, height: float) -> str:
    styles = ['font-weight="bold" fill="#111"', 'fill="#0072b2"', *[""] * _MOST_PARAMETERS]
    texts = (
        f'<text x="{x + 8}" y="{y + _LINE * (row + 1.1):.1f}" {styles[row]}>{_text(line)}</text>'
        for row, line in enumerate(lines)
    )
    box = f'x="{x}" y="{y}" width="{_WIDTH}" height="{height:.1f}" rx="6"'
    return f'<rect {box} fill="#f4f6f9" stroke="{_INK}"/>{"".join(texts)}'


def _wires(graph: Graph, places: Places, heights: Mapping[str, float]) -> Iterator[str]:
    """A curve for each connection. The ends that meet at one side of a block are spread over it."""
    shown = [c for c in graph.connections if c.source.block in places and c.target.block in places]
    shown.sort(key=lambda wire: (places[wire.source.block][1], places[wire.target.block][1]))
    ports: dict[tuple[int, str], list[str]] = {}
    for wire in shown:
        for side, pin in enumerate(wire):
            if pin.port not in (known := ports.setdefault((side, pin.block), [])):
                known.append(pin.port)
    bend = (COLUMN - _WIDTH) * 0.6
    for wire in shown:
        ends = []
        for side, (block, port) in enumerate(wire):
            (x, y), order = places[block], ports[side, block]
            down = (order.index(port) + 1) / (len(order) + 1)
            ends.append((x if side else x + _WIDTH, round(y + heights[block] * down, 1)))
        (x0, y0), (x1, y1) = ends
        curve = f"M{x0} {y0}C{x0 + bend} {y0} {x1 - bend} {y1} {x1} {y1}"
        yield (
            f'<path d="{curve}" fill="none" stroke="#8a94a3" stroke-width="1.5">'
            f"<title>{html.escape(str(wire))}</title></path>"
            f'<path d="M{x1} {y1}l-7 -4v8z" fill="#8a94a3"/>'
        )
