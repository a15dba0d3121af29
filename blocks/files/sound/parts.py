"""Where the samples of a sound file really are. libsndfile believes the first header it meets."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from .chunks import Chunk, chunks

_FEWEST_BYTES = 16  # fewer after the last chunk are padding
_TAIL_BYTES = 2**20  # of a file, in which tags after the samples are looked for
_TAG = re.compile(rb"LIST|[iI][dD]3[ \2-\4]|TAG|APETAGEX|cue |smpl|iXML|bext")
_OGG_FIRST, _OGG_LAST = 2, 4  # flags of the pages that begin and end a stream
_XING_FRAMES, _XING_BYTES = 1, 2  # flags of the fields that a length tag has
_MP3_BITRATE_SPREAD = 40  # 320 kbit/s over 8
_ID3V1_BYTES = 128


@dataclass(frozen=True)
class Part:
    """A range of bytes that libsndfile can read as a file of its own."""

    start: int
    stop: int
    is_cut: bool = False
    """Its end is missing."""
    states_length: bool = True


class Window(io.RawIOBase):
    """A part of a file, as a file."""

    def __init__(self, path: Path, part: Part):
        self.file, self.part, self.position = path.open("rb"), part, 0
        # Without a length, libsndfile stops at what it estimates from the size and the first frame.
        self.size = (part.stop - part.start) * (1 if part.states_length else _MP3_BITRATE_SPREAD)

    def readinto(self, buffer: Any) -> int:
        if not self.part.states_length and self.position == self.size - _ID3V1_BYTES:
            self.position = self.part.stop - self.part.start - _ID3V1_BYTES  # it looks for a tag
        first = self.file.seek(self.part.start + self.position)
        count = self.file.readinto(memoryview(buffer)[: max(self.part.stop - first, 0)])
        self.position += count
        return count

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = max(offset + (0, self.position, self.size)[whence], 0)
        return self.position

    def tell(self) -> int:
        return self.position

    def close(self) -> None:
        self.file.close()
        super().close()


def sample_chunk(file: IO[bytes]) -> Chunk | None:
    """The samples of a WAV or AIFF file, as its header declares them."""
    chunk = next((chunk for chunk in chunks(file) if chunk.name in (b"data", b"SSND")), None)
    if chunk and chunk.name == b"SSND":  # which begins with an offset and a block size
        file.seek(chunk.offset)
        skipped = 8 + int.from_bytes(file.read(4))
        return Chunk(chunk.name, chunk.offset + skipped, max(chunk.size - skipped, 0))
    return chunk


def is_placeholder(size: int) -> bool:
    """Recorders that write to a pipe declare about 2 or 4 GiB."""
    return size < 2**32 and (size + 2**16) % 2**31 <= 2**17 and size > 2**30


def true_size(file: IO[bytes], declared: Chunk) -> int:
    """The bytes of samples. The declared size may have wrapped round, or never been updated."""
    end = file.seek(0, 2)
    room = end - declared.offset
    if declared.size >= room:
        return _end_of_samples(file, declared, end) if is_placeholder(declared.size) else room
    for size in range(declared.size, room + 1, 2**32):
        # Some writers leave out the byte that pads a chunk to an even size.
        if any(_is_end(file, declared.offset + size + pad, end) for pad in (0, size % 2)):
            return size
    return _end_of_samples(file, declared, end)


def _is_end(file: IO[bytes], offset: int, end: int) -> bool:
    """Whether what follows `offset` is something other than samples."""
    file.seek(offset)
    if end - offset < _FEWEST_BYTES or _TAG.match(file.read(8)):
        return True
    following = next(chunks(file, offset), None)
    return bool(following and following.offset + following.size <= end)


def _end_of_samples(file: IO[bytes], declared: Chunk, end: int) -> int:
    """They go on to the end of the file, or to chunks of tags that end exactly there."""
    first = file.seek(max(end - _TAIL_BYTES, declared.offset))
    for tag in _TAG.finditer(file.read()):
        if any(end in (c.end, c.offset + c.size) for c in chunks(file, first + tag.start())):
            return first + tag.start() - declared.offset
    return end - declared.offset


def ogg_parts(file: IO[bytes]) -> list[Part]:
    """An Ogg file may be a chain of streams, as a recording of web radio is."""
    end, starts, are_whole, offset, flags = file.seek(0, 2), [0], [], 0, _OGG_FIRST
    while True:
        file.seek(offset)
        if len(header := file.read(27)) < 27 or header[:4] != b"OggS":
            break
        if header[5] & _OGG_FIRST and not flags & _OGG_FIRST:
            starts.append(offset)
            are_whole.append(bool(flags & _OGG_LAST))
        offset += 27 + header[26] + sum(file.read(header[26]))
        flags = header[5]
    are_whole.append(bool(flags & _OGG_LAST) and offset <= end)
    stops = [*starts[1:], end]
    return [Part(a, b, not whole) for a, b, whole in zip(starts, stops, are_whole, strict=True)]


def mp3_parts(file: IO[bytes]) -> list[Part]:
    """MP3 files are often joined end to end. The length tag of each tells where the next starts."""
    end, start = file.seek(0, 2), 0
    parts: list[Part] = []
    while True:
        frame = _after_tags(file, start)
        file.seek(frame)
        head = file.read(64)
        if parts and not re.match(rb"\xff[\xe0-\xff]", head):
            return parts
        tag = re.search(rb"(?:Xing|Info)\0\0\0(.)(.{4})(.{4})", head, re.DOTALL)
        flags = tag[1][0] if tag else 0
        if not (tag and flags & _XING_FRAMES and flags & _XING_BYTES and any(tag[3])):
            return [*parts, Part(start, end, states_length=bool(flags & _XING_FRAMES))]
        stop = frame + int.from_bytes(tag[3])
        parts.append(Part(start, min(stop, end)))
        start = _after_tags(file, stop)


def _after_tags(file: IO[bytes], offset: int) -> int:
    """Passes over ID3 and APE tags, and the zeros that pad them."""
    while True:
        file.seek(offset)
        head = file.read(1024)
        if head.startswith(b"ID3"):
            offset += 10 + sum(byte << (21 - 7 * n) for n, byte in enumerate(head[6:10]))
        elif head.startswith(b"APETAGEX"):
            offset += 32 + int.from_bytes(head[12:16], "little")
        elif head.startswith(b"TAG"):
            offset += _ID3V1_BYTES
        elif head.startswith(b"\0"):
            offset += len(head) - len(head.lstrip(b"\0"))
        else:
            return offset
