"""liquid-dsp's filters, through ctypes. It works in single precision."""

import ctypes
import ctypes.util

import numpy as np

_PATH = ctypes.util.find_library("liquid")
_LIBRARY = _PATH and ctypes.CDLL(_PATH)


def _call(name, *values):
    function = getattr(_LIBRARY, name)
    function.restype = ctypes.c_void_p
    given = [v.ctypes.data_as(ctypes.c_void_p) if isinstance(v, np.ndarray) else v for v in values]
    return ctypes.c_void_p(function(*given))


def filtering(kind, x, maker, *design):
    """By name, a peer that runs `x` through a new filter. Empty if it cannot."""
    if not _LIBRARY or x.dtype.char not in "fF":
        return {}
    name = f"{kind}_{'crcf' if x.dtype.kind == 'c' else 'rrrf'}"
    design = [np.ascontiguousarray(v, "f") if isinstance(v, np.ndarray) else v for v in design]

    def work():
        made, y = _call(f"{name}_{maker}", *design), np.empty_like(x)
        _call(f"{name}_execute_block", made, np.ascontiguousarray(x), len(x), y)
        _call(f"{name}_destroy", made)
        return y

    return {f"liquid-dsp {kind}": work}
