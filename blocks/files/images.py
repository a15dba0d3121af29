"""Pictures, through Pillow. Each is one item: a matrix of brightness from 0 to 1."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from corrflow.runtime import BlockError

from .endings import IMAGES
from .options import Options
from .recording import Recording
from .selection import choices_of, chosen_channels

_COLOURS = ("red", "green", "blue")
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601


def _in_counting_order(path: Path) -> list[Any]:
    """frame2 comes before frame10."""
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _open(path: Path) -> Image.Image:
    return Image.open(path, formats=["PNG", "JPEG", "TIFF", "BMP", "PPM"])


def _brightness(path: Path, colour: int | None) -> NDArray[Any]:
    with _open(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode[0] in "IF":
        return np.asarray(image, np.float32) / (1 if image.mode == "F" else 65535)
    if image.mode in ("1", "L", "LA"):
        return np.asarray(image.convert("L"), np.float32) / 255
    colours = np.asarray(image.convert("RGBA"), np.float32)[..., :3] / 255
    return np.asarray((colours * _LUMA).sum(axis=-1) if colour is None else colours[..., colour])


def describe(path: Path, options: Options) -> Recording:
    files = [path]
    if path.is_dir():
        found = (f for f in path.iterdir() if f.suffix.lower() in IMAGES and f.name[0] != ".")
        files = sorted(found, key=_in_counting_order)
    if not files:
        raise BlockError(f"the folder {path.name} holds no images ({', '.join(IMAGES)}).")
    colour, *others = chosen_channels(options, _COLOURS) if choices_of(options) else [None]
    if others:
        raise BlockError("can name only one colour of an image.", parameter="channel")
    shape = _brightness(files[0], colour).shape

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        for file in files[first:stop]:
            if (picture := _brightness(file, colour)).shape != shape:
                raise BlockError(
                    f"{file.name} has {picture.shape} pixels, and {files[0].name} has {shape}."
                )
            yield picture[np.newaxis]

    warnings = []
    with _open(files[0]) as image:
        if colour is None and image.mode in ("RGB", "RGBA", "CMYK"):
            warnings.append(f"{files[0].name} is read as grey; `channel` picks one of its colours.")
        if (pages := getattr(image, "n_frames", 1)) > 1:
            warnings.append(f"only the first of the {pages} pages of {files[0].name} is read.")
    return Recording(len(files), np.dtype(np.float32), shape, read, warnings=warnings, picked=True)
