"""The chunks that WAV, RF64 and AIFF files are made of."""

from collections.abc import Iterator
from typing import IO, Literal, NamedTuple

BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {
    b"RIFF": "little",
    b"RF64": "little",
    b"RIFX": "big",
    b"FORM": "big",
}
"""By the first four bytes of the file."""
NO_SIZE = 2**32 - 1
"""What RF64 gives in place of a size. The true ones are in its `ds64` chunk."""


class Chunk(NamedTuple):
    name: bytes
    offset: int
    """Where its content starts in the file."""
    size: int
    """As declared, which may be more than the file holds."""

    @property
    def end(self) -> int:
        """Where the next chunk starts. Chunks are padded to an even size."""
        return self.offset + self.size + self.size % 2


def signature(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read(4)


def chunks(file: IO[bytes], start: int = 12) -> Iterator[Chunk]:
    """The chunks from `start` on, up to the first bytes that are not a chunk's header."""
    order, data_size = BYTE_ORDERS.get(signature(file)), NO_SIZE
    while order:
        file.seek(start)
        header = file.read(8)
        name, size = header[:4], int.from_bytes(header[4:], order)
        if len(header) < 8 or not (name.isascii() and name.decode().isprintable()):
            return
        if name == b"ds64":
            data_size = int.from_bytes(file.read(16)[8:], order)
        chunk = Chunk(name, start + 8, data_size if (name, size) == (b"data", NO_SIZE) else size)
        yield chunk
        start = chunk.end
