"""Importing GNU Radio, which happens only when one of its blocks is made."""

import importlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from corrflow.runtime import Block, Flowgraph, InputError

from .layout import Layout
from .pump import TAG_DELAY

if TYPE_CHECKING:
    from .block import RadioBlock


def require_gnuradio(module: str = "gr") -> Any:
    """A module of GNU Radio, or an error that says how to get one that works with corrflow."""
    try:
        importlib.import_module("gnuradio.gr")  # the compiled part, which is the one that may fail
        return importlib.import_module(f"gnuradio.{module}")
    except ImportError as error:
        raise InputError(
            f"This Python cannot import GNU Radio ({error}). corrflow needs NumPy 2, which older "
            "builds such as Debian 12's cannot load. Install both in one environment: "
            "`conda install -c conda-forge gnuradio`, and then corrflow with pip."
        ) from error


def wrap(
    subject: Block | Flowgraph,
    dtype: DTypeLike = np.float32,
    *,
    rate: float | None = None,
    inputs: Mapping[str, int] | None = None,
    outputs: Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    tag_delay: int = TAG_DELAY,
    buffer_size: int = 0,
) -> "RadioBlock":
    """Make a GNU Radio block from a corrflow block, or from a flowgraph with ports.

    `dtype` is float32 or complex64, for the inputs that take either. `inputs` has each input's
    vector length, and `outputs` names the streams, both in the order of GNU Radio's ports; by
    default they are the required ones. The output `tagged` is the first input with the events as
    tags, held back by `tag_delay` items. `settings` are a flowgraph's. `buffer_size` is that of
    GNU Radio's buffers around the block, in input items; 0 chooses it from the rate.
    """
    require_gnuradio()
    from .block import RadioBlock

    layout = Layout(subject, dtype, rate, inputs, outputs, settings, seed)
    return RadioBlock(layout, tag_delay, buffer_size)
