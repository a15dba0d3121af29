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
    Integer,
    Items,
    Number,
    Outlet,
    Param,
    kernel,
    state,
)

from .stages.records import record_type

_FLAG, _FLAG_BITS_KEPT = 0b01111110, 7  # only its last bit tells a flag from data
_STUFFED = 0b111110  # a zero after five ones
_ADDRESS = 7  # bytes: six characters and a number
_FEWEST_BYTES = 2 * _ADDRESS + 3  # two addresses, a control byte and the checksum
_MOST_BITS = 2**16
_SCRAMBLER = 12, 17  # G3RUH's polynomial is 1 + x¹² + x¹⁷
_LINE_MASK = 2 ** _SCRAMBLER[-1] - 1
_REGISTERS = record_type(
    # The latest signs, NRZI-decoded bits and descrambled bits, with the newest in the lowest place.
    signs="i8",
    line="i8",
    recent="i8",
    # The bits since the last flag without the stuffed ones, and the symbol after that flag.
    count="i8",
    start="i8",
)


class Frame(Event):
    """A frame whose checksum is right. Its `start` is the symbol after its opening flag."""

    source: str
    destination: str
    length: int
    """The number of its bytes in `data`, with the addresses and without the checksum."""


class AX25Deframer(Block, name="ax25_deframer", score="highest frames"):
    """Find AX.25 frames in BPSK symbols: NRZI, the G3RUH descrambler, HDLC and the checksum.

    The symbols' sign does not matter. `data` has the bytes of each frame in turn.

    >>> len(AX25Deframer()(np.ones(1000)).frames)
    0
    """

    scrambled: Annotated[bool, Param("The bits have passed G3RUH's scrambler")] = True

    registers: Any = state()
    bits: NDArray[np.uint8] = state()
    count: int = state(0)

    def setup(self, data: Outlet) -> None:
        data.per_step = 0  # like the frames, their bytes need no room beforehand
        self.registers, self.bits = np.zeros(1, _REGISTERS)[0], np.zeros(_MOST_BITS + 1, np.uint8)
        self.registers.count = _MOST_BITS  # nothing is a frame before the first flag

    def work(self, symbols: In[Number], frames: Events[Frame], data: Items[Integer]) -> None:
        done = 0
        while done < len(symbols):
            done, start, length = _next_frame(
                symbols, done, self.position, self.scrambled, self.registers, self.bits
            )
            # Over the bits in the order in which they were sent, a right checksum leaves this.
            if binascii.crc_hqx(np.packbits(self.bits[:length]).tobytes(), 0xFFFF) == 0x1D0F:
                frame = np.packbits(self.bits[:length], bitorder="little")[:-2]
                destination, source = map(_call_sign, frame[: 2 * _ADDRESS].reshape(2, -1).tolist())
                frames.emit(start - self.position, source, destination, len(frame))
                data.extend(frame)
                self.count += 1

    def report(self) -> dict[str, Any]:
        return {"frames": self.count}


@kernel(inline=False)
def _next_frame(
    symbols: NDArray[Any],
    first: int,
    position: int,
    scrambled: bool,
    state: Any,
    bits: NDArray[Any],
) -> tuple[int, int, int]:
    """Decode symbols from `first` on, until `bits` holds the whole bytes between two flags.

    Returns the index of the next symbol, the frame's start, and its number of bits: 0 for none.
    """
    signs, line, recent, count = state.signs, state.line, state.recent, state.count
    n, start, length = first, 0, 0
    while n < len(symbols) and not length:
        signs = (signs & 1) << 1 | (symbols[np.uintp(n)].real > 0)
        line = (line & _LINE_MASK) << 1 | ~(signs ^ signs >> 1) & 1
        bit = (line ^ scrambled * (line >> _SCRAMBLER[0] ^ line >> _SCRAMBLER[1])) & 1
        n, recent = n + 1, (recent << 1 | bit) & 0xFF
        if recent != _FLAG:
            bits[np.uintp(count)] = bit
            count = min(count + (recent & 0b111111 != _STUFFED), _MOST_BITS)
            continue
        if count % 8 == _FLAG_BITS_KEPT and 8 * _FEWEST_BYTES < count < _MOST_BITS:
            start, length = state.start, count - _FLAG_BITS_KEPT
        count, state.start = 0, position + n
    state.signs, state.line, state.recent, state.count = signs, line, recent, count
    return n, start, length


def _call_sign(address: list[int]) -> str:
    """Return an address as text, such as N0CALL-7. What is no letter or digit is left out."""
    letters, number = (chr(byte >> 1) for byte in address[:-1]), address[-1] >> 1 & 15
    return "".join(filter(str.isalnum, letters)) + (f"-{number}" if number else "")
