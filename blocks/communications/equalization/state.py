"""What the stages of an equalizer keep between its frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import state

from ...common.adaptive_fir import AdaptiveFIR


class EqualizerState(AdaptiveFIR):
    """The fields that kernels use, by stage."""

    # Where the symbols lie in the signal.
    offset: int = state(0, learned=True)
    """Item n comes from the window that ends at sample n · hop + offset."""
    room: int = state(0)
    """The offset may be from −room to room + span."""
    waiting: bool = state(False)
    """Whether the signal has yet to start."""
    first_symbol: int = state(0)
    """The item that is symbol 0, which is not the first if the signal started late."""

    # The constellation.
    alphabet: NDArray[Any] = state()
    """One record, from `measure_alphabet`."""
    known_symbols: NDArray[Any] = state()
    pattern: NDArray[Any] = state()
    """The first of them, to look for in a signal that starts late."""

    # The delay line, and its repair.
    history: int = state()
    line: NDArray[Any] = state()
    """This frame's samples with their repairs, and a span more to look ahead."""
    reloads: bool = state(True)
    """Whether the next frame cannot use the end of the last one's line."""
    settling: int = state(0)
    """Samples until the last dropout has left the window."""
    repairing: bool = state(False)
    blanked: NDArray[Any] = state()
    """Which samples of the line are outliers that still wait for repair."""
    levels: NDArray[Any] = state()
    """The state of the input's `running_scale`."""
    touched: NDArray[Any] = state()
    """Scratch for `repair`."""
    noise: Any = state(np.float64(0))
    """The recent mean of |decision − output|², with outliers limited."""
    repaired: int = state(0)

    # The lock; see supervision.py.
    needs_lock: bool = state(False)
    """Whether it learns from its decisions."""
    lock: NDArray[Any] = state()
    """One record, from `new_lock`."""
    spare: NDArray[Any] = state()
    clean: NDArray[Any] = state()
    outputs: NDArray[Any] = state()
    evidence: NDArray[Any] = state()
    """Scratch for a frame's samples, its outputs and their evidence of lock."""

    def error_of(self, index: int, output: Any, decision: Any) -> tuple[Any, Any]:
        """Return the error of symbol `index`, and the residual that the criterion weighs."""
        raise NotImplementedError
