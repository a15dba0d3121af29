"""GNU Radio's polymorphic types (PMTs) as bytes, and as the Python values that they stand for.

Each starts with a byte for its type, and its numbers are big-endian. A symbol is text, a vector a
list, and a dictionary a chain of pairs. A lone pair is read as a tuple, and a chain of them, like
a uniform vector, as a list.
"""

import struct
from typing import Any

import numpy as np

_TRUE, _FALSE, _SYMBOL, _INT32, _DOUBLE, _COMPLEX, _NULL, _PAIR, _VECTOR, _DICT = range(10)
_UNIFORM_VECTOR, _UINT64, _TUPLE, _INT64 = range(10, 14)
_CONSTANTS = {_TRUE: True, _FALSE: False, _NULL: None}
_NUMBERS = {_INT32: ">i", _DOUBLE: ">d", _UINT64: ">Q", _INT64: ">q"}
_UNIFORM_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8", "c8", "c16")
_MOST_DEPTH = 32
_MOST_SYMBOL_BYTES = 2**16 - 1


class Reader:
    """Reads values from a message, one after another. Raises `ValueError` if it is malformed."""

    def __init__(self, data: bytes):
        self.data = data
        self.position = 0

    def take(self, size: int) -> bytes:
        start, self.position = self.position, self.position + size
        if self.position > len(self.data):
            raise ValueError("it ends too soon")
        return self.data[start : self.position]

    def numbers(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def value(self, depth: int = 0) -> Any:
        if depth > _MOST_DEPTH:
            raise ValueError(f"a value is nested over {_MOST_DEPTH} deep")
        [kind] = self.take(1)
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind in _NUMBERS:
            return self.numbers(_NUMBERS[kind])[0]
        if kind == _COMPLEX:
            return complex(*self.numbers(">dd"))
        if kind == _SYMBOL:
            return self.take(*self.numbers(">H")).decode(errors="replace")
        if kind in (_VECTOR, _TUPLE):
            items = [self.value(depth + 1) for _ in range(*self.numbers(">I"))]
            return items if kind == _VECTOR else tuple(items)
        if kind == _DICT:
            return self._dictionary(depth + 1)
        if kind == _PAIR:
            return self._pair(depth + 1)
        if kind == _UNIFORM_VECTOR:
            return self._uniform_vector()
        raise ValueError(f"there is no type {kind}")

    def _dictionary(self, depth: int) -> dict[Any, Any]:
        """Each entry is a pair, and has the others behind it."""
        entries = {}
        while self.take(1)[0] in (_PAIR, _DICT):
            key, value = self.value(depth), self.value(depth)
            entries[key if isinstance(key, int | str) else repr(key)] = value
            if self.take(1)[0] != _DICT:
                return entries
        raise ValueError("a dictionary has an entry that is no pair")

    def _pair(self, depth: int) -> Any:
        """A pair, or the list that it starts. A loop reads that, as it may be long."""
        items = [self.value(depth)]
        while self.data.startswith(bytes([_PAIR]), self.position):
            self.take(1)
            items.append(self.value(depth))
        last = self.value(depth)
        return items if last is None else (*items, last)

    def _uniform_vector(self) -> Any:
        number, count, padding = self.numbers(">BIB")
        if number >= len(_UNIFORM_TYPES):
            raise ValueError(f"there is no type of vector {number}")
        self.take(padding)
        dtype = np.dtype(f">{_UNIFORM_TYPES[number]}")
        return np.frombuffer(self.take(count * dtype.itemsize), dtype).tolist()


def serialize(value: Any) -> bytes:
    """A Python value as a PMT. What has no PMT of its own is sent as its text."""
    if value is None or isinstance(value, bool):
        return bytes([{True: _TRUE, False: _FALSE, None: _NULL}[value]])
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        kind = _INT32 if abs(value) < 2**31 else _INT64 if value < 2**63 else _UINT64
        return bytes([kind]) + struct.pack(_NUMBERS[kind], value)
    if isinstance(value, float):
        return struct.pack(">Bd", _DOUBLE, value)
    if isinstance(value, complex):
        return struct.pack(">Bdd", _COMPLEX, value.real, value.imag)
    if isinstance(value, list | tuple):
        head = struct.pack(">BI", _VECTOR if isinstance(value, list) else _TUPLE, len(value))
        return head + b"".join(map(serialize, value))
    if isinstance(value, dict):
        pairs = (bytes([_DICT, _PAIR]) + serialize(k) + serialize(v) for k, v in value.items())
        return b"".join(pairs) + serialize(None)
    text = str(value).encode()[:_MOST_SYMBOL_BYTES]
    return struct.pack(">BH", _SYMBOL, len(text)) + text
