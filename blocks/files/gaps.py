"""Recordings that were interrupted, put on one clock."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from .options import Options
from .recording import Recording, joined, spans


def with_gaps(
    path: Path, recording: Recording, stored: NDArray[Any], places: NDArray[Any], options: Options
) -> Recording:
    """The samples from each of `stored` on belong at the same item of `places`."""
    missing = np.diff(places) - np.diff(stored)
    if not len(breaks := np.flatnonzero(missing)):
        return recording
    rate = recording.rate or 1
    resumes = places[breaks[0] + 1]
    where = f"from {(resumes - missing[breaks[0]]) / rate:.9g} to {resumes / rate:.9g} s"
    if missing.min() < 0:
        raise BlockError(f"{path.name} has parts that overlap in time.")
    found = (
        f"{path.name} has {len(breaks):,} gaps, the first"
        if breaks[1:].size
        else f"{path.name} has a gap"
    )
    if options.gaps == "refuse":
        raise BlockError(f"{found} {where}. Set `gaps` to nan or interpolate.")
    edges = [0, *stored[breaks + 1].tolist(), recording.length]
    parts = [_stretch(recording, 0, edges[1])]
    for first, stop, count in zip(edges[1:], edges[2:], missing[breaks].tolist(), strict=False):
        parts += [_filling(recording, first, count, options), _stretch(recording, first, stop)]
    warnings = [*recording.warnings, f"{found} {where}; `gaps` is {options.gaps}."]
    return dataclasses.replace(joined(parts), warnings=warnings)


def _stretch(recording: Recording, start: int, end: int) -> Recording:
    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        return recording.read(start + first, start + stop)

    return dataclasses.replace(recording, length=end - start, read=read)


def _filling(recording: Recording, before: int, count: int, options: Options) -> Recording:
    """What stands in for `count` samples that are missing ahead of sample `before`."""

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        last, following = np.concatenate(list(recording.read(before - 1, before + 1)))
        rise = following - last if options.gaps == "interpolate" else last * np.nan
        for span in spans(first, stop, recording.shape):
            yield last + np.multiply.outer(
                np.arange(span.start + 1, span.stop + 1) / (count + 1), rise
            )

    return dataclasses.replace(recording, length=count, read=read)
