"""AX.25 frames from BPSK symbols, as amateur satellites send them."""

import binascii
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Block,
    Event,
    Events,
    In,
    Inlet,
    Integer,
    Items,
    Number,
    Param,
    state,
)

_FLAG = bytes([0, 1, 1, 1, 1, 1, 1, 0])
_ADDRESS = 7  # bytes: six characters and a number
_FEWEST_BYTES = 2 * _ADDRESS + 3  # two addresses, a control byte and the checksum
_MOST_BITS = 2**16
_SCRAMBLER = 12, 17  # G3RUH's polynomial is 1 + x¹² + x¹⁷


class Frame(Event):
    """A frame whose checksum is right. Its `start` is the symbol after its opening flag."""

    source: str
    destination: str
    length: int
    """The number of its bytes in `data`, with the addresses and without the checksum."""


class AX25Deframer(Block, name="ax25_deframer"):
    """Find AX.25 frames in BPSK symbols: NRZI, the G3RUH descrambler, HDLC and the checksum.

    The symbols' sign does not matter. `data` has the bytes of each frame in turn.

    >>> len(AX25Deframer()(np.ones(1000)).frames)
    0
    """

    scrambled: Annotated[bool, Param("The bits have passed G3RUH's scrambler")] = True

    bits: bytes = state(b"")
    """One byte for each bit since the start of the last flag."""
    count: int = state(0)

    def setup(self, symbols: Inlet) -> None:
        symbols.history = _SCRAMBLER[-1] + 1

    def work(self, symbols: In[Number], frames: Events[Frame], data: Items[Integer]) -> None:
        signs, (near, far) = symbols.real > 0, _SCRAMBLER
        bits = signs[1:] == signs[:-1]
        bits = bits[far:] ^ bits[far - near : -near] ^ bits[:-far] if self.scrambled else bits[far:]
        origin, text = -len(self.bits), self.bits + bits.tobytes()
        start = text.find(_FLAG)
        while start >= 0 and (stop := text.find(_FLAG, start + len(_FLAG) - 1)) >= 0:
            first, start = start + len(_FLAG), stop
            if 8 * _FEWEST_BYTES <= stop - first <= _MOST_BITS and (
                frame := _unpack(text[first:stop])
            ):
                source, destination = frame[_ADDRESS : 2 * _ADDRESS], frame[:_ADDRESS]
                frames.emit(
                    origin + first + far + 1,
                    _call_sign(source),
                    _call_sign(destination),
                    len(frame),
                )
                data.extend(np.frombuffer(frame, np.uint8))
                self.count += 1
        is_open = start >= 0 and len(text) - start <= _MOST_BITS + 2 * len(_FLAG)
        self.bits = text[start:] if is_open else text[1 - len(_FLAG) :]

    def report(self) -> dict[str, Any]:
        return {"frames": self.count}


def _unpack(stuffed: bytes) -> bytes | None:
    """Return the bytes of the bits between two flags, or None if the checksum is wrong."""
    bits: NDArray[Any] = np.frombuffer(stuffed.replace(b"\1\1\1\1\1\0", b"\1\1\1\1\1"), np.uint8)
    if len(bits) % 8 or len(bits) < 8 * _FEWEST_BYTES:
        return None
    # Over the bits in the order in which they were sent, a right checksum leaves this remainder.
    if binascii.crc_hqx(np.packbits(bits).tobytes(), 0xFFFF) != 0x1D0F:
        return None
    return np.packbits(bits, bitorder="little").tobytes()[:-2]


def _call_sign(address: bytes) -> str:
    """Return an address as text, such as N0CALL-7. What is no letter or digit is left out."""
    letters, number = (chr(byte >> 1) for byte in address[:-1]), address[-1] >> 1 & 15
    return "".join(filter(str.isalnum, letters)) + (f"-{number}" if number else "")
