"""Working space for kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import CACHE_LINE


@kernel
def scratch(count: int, like: NDArray[Any]) -> NDArray[Any]:
    """An array of `like`'s type with arbitrary values, which starts on a cache line.

    A kernel that takes its working space from here, and not from its state, can run on all threads.
    Pass it to the function that does the work, which then counts no references to it.
    """
    memory = np.empty(count + CACHE_LINE // like.itemsize, like.dtype)
    skipped = -np.intp(memory.ctypes.data) % CACHE_LINE // like.itemsize
    return memory[skipped : skipped + count]
