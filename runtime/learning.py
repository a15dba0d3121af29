"""Saving and loading what a block has learned."""

import zipfile
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from .block import Block
from .errors import BlockError
from .parameters import InputPath, OutputPath, Param

FORMAT = 1
MAX_MODEL_BYTES = 2**30


class Learner(Block):
    """A block with `state(learned=True)` fields, which the runtime saves and loads.

    Loading comes between `setup` and `begin`. A learned array that `setup` has made must keep its
    shape; one that it left as None takes the file's.
    """

    load_from: Annotated[
        InputPath | None, Param("Start from a saved model", suffixes=(".npz",))
    ] = None
    save_to: Annotated[
        OutputPath | None, Param("Save the model when the run ends", suffixes=(".npz",))
    ] = None


def _fields(copies: Block | list[Block]) -> dict[str, tuple[Block, str]]:
    """Each learned field by its name in the file. Channels have a working copy each."""
    blocks = copies if isinstance(copies, list) else [copies]
    return {
        f"{channel}/{name}": (block, name)
        for channel, block in enumerate(blocks)
        for name, field in block.spec.state.items()
        if field.learned
    }


def _type_of(copies: Block | list[Block]) -> str:
    return (copies[0] if isinstance(copies, list) else copies).spec.name


def save_learned(copies: Block | list[Block], path: Path) -> None:
    arrays: dict[str, Any] = {key: getattr(*field) for key, field in _fields(copies).items()}
    if any(value is None for value in arrays.values()):
        raise BlockError("has learned nothing that it could save.")
    with path.open("wb") as file:
        np.savez(file, corrflow_model=FORMAT, block=_type_of(copies), **arrays)


def load_learned(copies: Block | list[Block], path: Path) -> None:
    def refuse(reason: str) -> BlockError:
        return BlockError(f"{path.name} {reason}", parameter="load_from")

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ValueError
        with np.load(path, allow_pickle=False) as archive:
            stored = dict(archive)
        version, block_type = int(stored.pop("corrflow_model")), str(stored.pop("block"))
    except (ValueError, KeyError, TypeError, MemoryError, zipfile.BadZipFile):
        raise refuse(f"is not a corrflow model of at most {MAX_MODEL_BYTES >> 30} GiB.") from None
    if version > FORMAT:
        raise refuse(f"has format {version}, from a newer corrflow. Upgrade to open it.")
    if block_type != _type_of(copies):
        raise refuse(f"was saved by a {block_type} block.")
    if stored.keys() != _fields(copies).keys():
        raise refuse("was saved with other settings or another number of channels.")
    for key, (block, name) in _fields(copies).items():
        value, fresh = stored[key], getattr(block, name)
        if fresh is None:
            setattr(block, name, value if value.ndim else value.item())
        elif value.shape != np.shape(fresh) or not np.can_cast(
            value.dtype, np.asarray(fresh).dtype, "same_kind"
        ):
            raise refuse(
                f"was saved with other settings or another kind of signal: its '{name}' is "
                f"{value.dtype} {value.shape}, not {np.asarray(fresh).dtype} {np.shape(fresh)}."
            )
        else:
            is_array = isinstance(fresh, np.ndarray)
            setattr(block, name, value.astype(fresh.dtype) if is_array else type(fresh)(value))
