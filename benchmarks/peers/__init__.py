"""What `every_block.py` times each block beside: one module for each family.

    @job(FIRFilter, small={"taps": np.hanning(33)}, large={"taps": np.hanning(1001)})
    def _(block, x):
        return {
            "SciPy lfilter": Same(lambda: scipy.signal.lfilter(block.taps, 1, x)),
            "GNU Radio": GNURadio(f"[filter.fft_filter_fff(1, {block.taps.tolist()})]", x),
        }

The function gets the block, and its inputs by port; a source has its `length`. It returns the
peers by name, each a function that does the same work, and the fastest counts. It may leave out one
that cannot take these inputs, or that is not installed. What it does outside them is not timed.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness import gnuradio_seconds

RATE = 16_000.0
JOBS = {}


@dataclass
class Job:
    peers: Callable = lambda block, **inputs: {}
    small: dict | None = None
    """The usual settings; by default the block's first example."""
    large: dict | None = None
    """Changes to them that make the work heavy: more taps, lags, atoms or channels."""
    inputs: Callable | None = None
    """`inputs(signal, block)` gives the arrays by port, where noise on each will not do.

    `signal(*item_shape)` is the next noise of the kind, length and type being timed, which are
    `signal.length` and `signal.dtype`. `signal.random` is a seeded generator.
    """
    outputs: Sequence[str] | None = None
    shortest: int = 100
    """The short input, for a block that can make nothing of 100 items."""
    least_long: int = 0
    """For a block whose set-up would else be most of what is timed on the long input."""
    longest: int = 2_000_003
    """The long input is this, or less if that would take the block or its peers too long."""


def job(*blocks, **options):
    def register(peers):
        for cls in blocks:
            JOBS[cls.spec.name] = Job(peers, **options)
        return peers

    return register


@dataclass
class Same:
    """A peer whose result must equal the block's first output, to a share of its rms."""

    work: Callable
    tolerance: float = 1e-6
    output: str | None = None
    first: int = 0
    """Of the items that are compared."""

    def __call__(self):
        return self.work()


class GNURadio:
    """A chain of its blocks, given as Python source, fed as many bytes as `x` has."""

    def __init__(self, chain, x, setup=""):
        self.arguments = chain, len(x), x.nbytes // len(x), setup

    def seconds(self):
        return _gnuradio_seconds(*self.arguments)


_gnuradio_seconds = functools.cache(gnuradio_seconds)


def load(families):
    for module in pkgutil.iter_modules(__path__):
        if module.name in families:
            importlib.import_module(f"{__name__}.{module.name}")
