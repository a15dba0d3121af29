"""Calls on whole arrays. Where the set-up takes about as long as the work, it is kept."""

import hashlib
import pickle
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..block.base import Block
from .replays import MOST_COPIED_BYTES, Replay, replay_of
from .stream import Stream

_MOST_KEPT = 32
_MOST_SECONDS = 0.03  # of a call on long arrays; a replay of one would keep Ctrl-C waiting
_recent: dict[Any, Replay | bool] = {}
"""By block and arguments: a replay, or whether it is worth trying to make one."""


def call(
    block: Block,
    inputs: Sequence[Any],
    named: dict[str, Any],
    rate: float | None,
    seed: int,
    outputs: Sequence[str] | None,
) -> Any:
    arrays = *inputs, *named.values()
    key = [rate, seed, outputs is None or tuple(outputs), *named]
    is_long = False
    for x in arrays:
        is_long = is_long or (type(x) is np.ndarray and x.nbytes > MOST_COPIED_BYTES)
        if type(x) is not np.ndarray or (is_long and not block.spec.is_kernel):
            return Stream(block, rate, seed, outputs).finish(*inputs, **named)
        key += x.dtype, x.shape
    kept = _recent.pop(frozen := (_identity(block), *key), None)  # out of other threads' reach
    if kept is True:
        ports = *list(block.spec.inputs)[: len(inputs)], *named
        given = dict(zip(ports, arrays, strict=True))
        kept = replay_of(Stream(block, rate, seed, outputs), given) or False
    if not isinstance(kept, Replay) or (result := kept(arrays)) is None:
        stream, started = Stream(block, rate, seed, outputs), time.perf_counter()
        result = stream.finish(*inputs, **named)
        if (
            kept is None
            and (is_long or not arrays)
            and time.perf_counter() - started > _MOST_SECONDS
        ):
            return result
        kept = not stream.services.entered if kept is None else kept
    if len(_recent) >= _MOST_KEPT:
        _recent.clear()
    _recent[frozen] = kept
    return result


def _identity(block: Block) -> Any:
    """Equal for equal blocks, since a loop often makes its block anew.

    Not so for a script's own blocks, whose `setup` may read a variable that changes in between.
    """
    values, cls = vars(block), type(block)
    if "_identity" not in values:
        digest = hashlib.sha256(pickle.dumps(block.parameters)).digest()
        values["_identity"] = cls, object() if cls.__module__ == "__main__" else digest
    return values["_identity"]
