"""Saving and loading what a block has learned."""

import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import BlockError
from ..limits import MAX_MODEL_BYTES
from .base import Block
from .parameters import InputPath, OutputPath, Param

FORMAT = 1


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
    try:
        fields = _fields(copies)
        optional = {key for key, (block, name) in fields.items() if block.spec.state[name].optional}
        for key, stored in _read(path, _type_of(copies), list(fields), optional).items():
            block, name = fields[key]
            setattr(block, name, _fitted(name, stored, getattr(block, name)))
    except BlockError as error:
        raise BlockError(f"{path.name} {error}", parameter="load_from") from None


def _read(
    path: Path, block_type: str, keys: Collection[str], optional: set[str]
) -> dict[str, NDArray[Any]]:
    """The arrays of a model file, which must be from this type of block and have these keys."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                    raise BlockError(
                        f"holds over {MAX_MODEL_BYTES >> 30} GiB, the most for a model."
                    )
                if (version := int(_member(archive, "corrflow_model"))) > FORMAT:
                    raise BlockError(f"has format {version}. Upgrade corrflow to open it.")
                if (saved_by := str(_member(archive, "block"))) != block_type:
                    raise BlockError(f"was saved by a {saved_by!r:.60} block.")
                names = {name.removesuffix(".npy") for name in archive.namelist()}
                if names | optional != {"corrflow_model", "block", *keys}:
                    raise BlockError("was saved with other settings or another number of channels.")
                return {key: _member(archive, key) for key in keys if key in names}
        except BlockError:
            raise
        except Exception:  # zipfile, its decompressors and NumPy each have errors of their own
            raise BlockError("is damaged, or is not a corrflow model.") from None


def _member(archive: zipfile.ZipFile, key: str) -> NDArray[Any]:
    info = archive.getinfo(f"{key}.npy")
    # zipfile unpacks only these two in bounded pieces.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError
    with archive.open(info) as member:
        value = np.lib.format.read_array(member, allow_pickle=False)
    if value.size > info.file_size:  # items of no size
        raise ValueError
    return value


def _fitted(name: str, value: NDArray[Any], fresh: Any) -> Any:
    """A stored value in the form of the one that `setup` made."""
    if value.dtype.kind == "U" and (fresh is None or np.asarray(fresh).dtype.kind == "U"):
        return value if value.ndim else str(value)
    if value.dtype.char not in "?bBhHiIlLqQfdFD" or np.isnan(value).any():
        raise BlockError(f"is damaged: its '{name}' is not all numbers.")
    if fresh is None:
        return value.astype(value.dtype.char, order="C") if value.ndim else value.item()
    dtype, shape = np.asarray(fresh).dtype, np.shape(fresh)
    if value.shape != shape or not np.can_cast(value.dtype, dtype, "same_kind"):
        raise BlockError(
            f"was saved with other settings or another kind of signal: its '{name}' is "
            f"{value.dtype} {value.shape}, not {dtype} {shape}."
        )
    return value.astype(dtype, order="C") if isinstance(fresh, np.ndarray) else type(fresh)(value)
