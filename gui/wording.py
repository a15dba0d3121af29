"""Values and signals as the editor writes them, and what the user types as a value."""

import contextlib
import math
from pathlib import Path
from typing import Any

from corrflow.runtime.block.parameters import Span
from corrflow.runtime.block.signal import Signal, hertz
from corrflow.runtime.errors import CorrflowError
from corrflow.runtime.graph.file import parse_value


def written(value: Any) -> str:
    """A value as it would be typed, in full."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).replace("e-0", "e-").removesuffix(".0")
    if isinstance(value, Span):
        return "..".join(written(float(end)) if math.isfinite(end) else "" for end in value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_item, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_item(item)}" for key, item in value.items()) + "}"
    return "" if value is None else str(value)


def _item(value: Any) -> str:
    needs_quotes = isinstance(value, str) and set(value) & set(",:#[]{}'\"")
    return "'" + value.replace("'", "''") + "'" if needs_quotes else written(value)


def typed(text: str) -> Any:
    """A number, a truth value or a list if the text is one; else the text, as an expression."""
    with contextlib.suppress(CorrflowError):
        value = parse_value(text)
        if isinstance(value, int | float) or (text.startswith("[") and isinstance(value, list)):
            return value
    return text


def number(value: complex, digits: int = 5) -> str:
    return f"{value:.{digits}g}".replace("e-0", "e-")


def brief(value: Any) -> str:
    """A value for a glance."""
    if isinstance(value, float | complex):
        return number(value, 4 if abs(value) < 1e4 else 7)
    if isinstance(value, list) and value and all(isinstance(row, list) for row in value):
        return f"{len(value)}×{len(value[0])} values"
    if isinstance(value, list | tuple) and not isinstance(value, Span):
        return f"[{', '.join(map(brief, value[:6]))}{', …' * (len(value) > 6)}]"
    return value.name if isinstance(value, Path) else written(value)


def words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def wire_label(signal: Signal) -> str:
    if signal.is_events:
        return ""
    shape = "×".join(map(str, signal.shape)) + "ch" * (len(signal.shape) == 1)
    rate = hertz(float(f"{signal.rate:.4g}")) if signal.rate else ""
    return ", ".join(filter(None, (shape, rate)))


def describe_signal(signal: Signal) -> str:
    if signal.is_events:
        return f"Events with {', '.join(signal.dtype.names or ())}"
    lines = [sentence(str(signal)) + f", in {signal.unit}" * bool(signal.unit)]
    if signal.length is not None:
        duration = f", {signal.length / signal.rate:.6g} s" if signal.rate else ""
        lines.append(f"{signal.length:,} long{duration}, {signal.dtype}")
    elif signal.endless:
        lines.append(f"Endless, {signal.dtype}")
    if signal.axes and signal.axes[0].name == "channel":
        lines.append(f"Channels: {brief(signal.channel_names)[1:-1]}")
    return "\n".join(lines)
