"""Copies the tags of a sound file into a new one of the same kind, byte for byte.

libsndfile knows ten text tags. It drops all others, with cover art and broadcast data.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from .chunks import BYTE_ORDERS, chunks, signature

# These chunks describe the old samples, or are padding.
_OF_THE_SAMPLES = {
    *(b"fmt ", b"data", b"fact", b"ds64", b"PEAK", b"levl", b"MD5 ", b"JUNK", b"PAD ", b"FLLR"),
    *(b"COMM", b"SSND", b"FVER"),
}
_WITH_POSITIONS = {b"cue ", b"smpl", b"bext", b"MARK", b"INST"}
_STREAM_INFO, _COMMENTS, _CUE_SHEET, _PICTURE = 0, 4, 5, 6  # the kinds of FLAC's metadata blocks
_LAST_BLOCK = 0x80
_FAMILIES = {b"RIFF": "WAV", b"RF64": "WAV", b"FORM": "AIFF", b"fLaC": "FLAC"}


def family_of(path: Path) -> str | None:
    """WAV, AIFF or FLAC: the kinds of file whose tags can be copied whole."""
    with path.open("rb") as file:
        return _FAMILIES.get(signature(file))


def copy_tags(original: Path, new: Path, *, aligned: bool) -> None:
    """Markers are copied only if the samples of the two files are `aligned`."""
    with original.open("rb") as source:
        if family_of(original) == "FLAC":
            _copy_flac_blocks(source, new, aligned)
        else:
            _copy_chunks(source, new, aligned)


def _copy_chunks(source: IO[bytes], new: Path, aligned: bool) -> None:
    skipped = _OF_THE_SAMPLES if aligned else _OF_THE_SAMPLES | _WITH_POSITIONS
    with new.open("r+b") as file:
        kind = signature(file)
        file.write(bytes(file.seek(0, 2) % 2))
        for chunk in chunks(source):
            if chunk.name in skipped:
                continue
            source.seek(chunk.offset - 8)
            if len(content := source.read(8 + chunk.size)) == 8 + chunk.size:
                file.write(content + bytes(chunk.size % 2))
        size = file.tell() - 8
        offset, width = (20, 8) if kind == b"RF64" else (4, 4)
        file.seek(offset)
        file.write(min(size, 256**width - 1).to_bytes(width, BYTE_ORDERS[kind]))


def _flac_blocks(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """The kind and content of each metadata block. The file is left at its first frame."""
    file.seek(4)
    while len(header := file.read(4)) == 4:
        yield header[0] & ~_LAST_BLOCK, file.read(int.from_bytes(header[1:]))
        if header[0] & _LAST_BLOCK:
            return


def _ogg_headers(file: IO[bytes]) -> Iterator[bytes]:
    """The content of each page ahead of the samples, whose position is 0, or −1 for none."""
    file.seek(0)
    while len(header := file.read(27)) == 27 and header[:4] == b"OggS":
        if int.from_bytes(header[6:14], "little", signed=True) > 0:
            return
        yield file.read(sum(file.read(header[26])))


def description(path: Path) -> str:
    """The DESCRIPTION of a FLAC or Ogg file, where FFmpeg puts a comment. libsndfile skips it."""
    with path.open("rb") as file:
        if signature(file) == b"fLaC":
            comments = b"".join(text for kind, text in _flac_blocks(file) if kind == _COMMENTS)
        else:
            comments = b"".join(_ogg_headers(file))
    # Each comment follows its length in four bytes, of which the last is 0 below 16 MiB.
    if not (found := re.search(rb"(?is)(...)\0DESCRIPTION=", comments)):
        return ""
    stop = found.end(1) + 1 + int.from_bytes(found[1], "little")
    return comments[found.end() : stop].decode(errors="replace")


def _copy_flac_blocks(source: IO[bytes], new: Path, aligned: bool) -> None:
    """FLAC keeps its tags ahead of the samples, so the file is written again."""
    kept = {_COMMENTS, _PICTURE, _CUE_SHEET} if aligned else {_COMMENTS, _PICTURE}
    tags = [block for block in _flac_blocks(source) if block[0] in kept]
    tagged = new.with_stem(f"{new.stem}-tagged")
    try:
        with new.open("rb") as plain, tagged.open("wb") as file:
            blocks = [block for block in _flac_blocks(plain) if block[0] == _STREAM_INFO] + tags
            file.write(b"fLaC")
            for number, (kind, content) in enumerate(blocks, 1):
                flag = _LAST_BLOCK if number == len(blocks) else 0
                file.write(bytes([kind | flag]) + len(content).to_bytes(3) + content)
            shutil.copyfileobj(plain, file)
        tagged.replace(new)
    finally:
        tagged.unlink(missing_ok=True)
