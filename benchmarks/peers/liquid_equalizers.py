"""liquid-dsp's adaptive filters. They get single-precision copies, and give only their weights."""

import numpy as np

from .liquid import _LIBRARY, _call


def training(kind, length, x, desired):
    """By name, a peer that trains a new `eqlms` or `eqrls`. Empty if it is not installed."""
    name, dtype = (f"{kind}_cccf", "F") if x.dtype.kind == "c" else (f"{kind}_rrrf", "f")
    x, desired = x.astype(dtype), desired.astype(dtype)

    def work():
        made = _call(f"{name}_create", None, length)
        _call(f"{name}_train", made, np.zeros(length, dtype), x, desired, len(x))
        _call(f"{name}_destroy", made)

    return {f"liquid-dsp {kind}, single precision": work} if _LIBRARY and len(x) >= length else {}
