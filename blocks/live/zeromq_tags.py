"""The tags that GNU Radio's ZMQ blocks put ahead of a message's samples, with Pass Tags on.

The header has a magic number, a version, the offset of the first sample and the number of tags.
Each tag has its own offset, and three PMTs: its key, its value and its sender.
"""

import ast
import math
import re
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Event

from . import pmt

MOST_CHARACTERS = 256
"""Events have fields of a fixed size. This holds a dictionary of about eight numbers."""
_MAGIC = b"\xf0\x5f\x01"
# Fewer than 2^16 tags leave six bytes of zeros, so bare samples are hardly ever taken for a header.
_HEADER = re.compile(_MAGIC + rb".{10}\0{6}", re.DOTALL)


class TagEvent(Event):
    key: str
    value: str
    number: float


TAG_EVENT = np.dtype(
    [
        ("start", np.int64),
        ("time", np.float64),
        ("key", f"U{MOST_CHARACTERS}"),
        ("value", f"U{MOST_CHARACTERS}"),
        ("number", np.float64),
    ]
)


class Tag(NamedTuple):
    key: str
    value: Any


def has_header(message: bytes) -> bool:
    return bool(_HEADER.match(message))


def split_message(message: bytes) -> tuple[list[tuple[int, Tag]], bytes]:
    """A message's tags, each with its place among the samples, and the samples' bytes."""
    reader, tags = pmt.Reader(message), []
    try:
        if reader.take(len(_MAGIC)) != _MAGIC:
            raise ValueError("it has no header, though earlier ones had")
        first, count = reader.numbers("<QQ")
        for _ in range(count):
            [offset] = reader.numbers("<Q")
            key, value, _ = reader.value(), reader.value(), reader.value()
            tags.append((offset - first, Tag(str(key), value)))
    except ValueError as error:
        raise BlockError(f"the tags of a message cannot be read: {error}.") from None
    return sorted(tags, key=lambda pair: pair[0]), message[reader.position :]


def header(first: int, tags: Sequence[tuple[int, Tag]]) -> bytes:
    """What goes ahead of the samples from number `first` on, for tags at places among them."""
    parts = [_MAGIC, struct.pack("<QQ", first, len(tags))]
    for place, tag in tags:
        parts += [struct.pack("<Q", first + place), *map(pmt.serialize, (*tag, "corrflow"))]
    return b"".join(parts)


def event_fields(tag: Tag) -> tuple[str, str, float]:
    """A tag as the fields of a `TagEvent`."""
    number = float(tag.value) if isinstance(tag.value, int | float) else math.nan
    return tag.key, repr(tag.value), number


def as_tags(events: NDArray[Any], key: str) -> list[Tag]:
    """Events that were tags become those again. Others are dictionaries, under `key`."""
    names = events.dtype.names or ()
    records = [dict(zip(names, values, strict=True)) for values in events.tolist()]
    if {"key", "value"} <= {*names}:
        return [Tag(str(record["key"]), _value_of(record["value"])) for record in records]
    return [Tag(key, record) for record in records]


def _value_of(text: Any) -> Any:
    """The value that `event_fields` wrote as text. Any other text stays as it is."""
    if text in ("nan", "inf", "-inf"):
        return float(text)
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
