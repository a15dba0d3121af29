"""Draws from the SFC64 generator; Gaussian ones by Marsaglia and Tsang's ziggurat (2000).

They are NumPy's own numbers, to rounding. NumPy calls its generator through a pointer and branches
on each random sign, which takes most of its time.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel

_TAIL = 3.6541528853610088  # where it starts, for 256 layers of equal area
_Bits = np.uint64


def _edges() -> NDArray[np.float64]:
    """Half of each layer's width: the base, with its tail as a rectangle, then from the top."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [_TAIL]
    while len(edges) < 255:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    return np.array([area / height, *edges[::-1]])


_EDGES = _edges()
_INSIDE = np.r_[_TAIL, 0, _EDGES[1:-1]]
"""Up to here, a layer lies wholly under the curve."""
_HEIGHTS = np.r_[1, np.exp(-(_EDGES[1:] ** 2) / 2)]
_STEPS = np.r_[_EDGES, -_EDGES] / 2**52


def state_of(random: np.random.Generator) -> NDArray[np.uint64]:
    state: Any = random.bit_generator.state
    return np.array(state["state"]["state"])


@kernel(inline=False)
def fill_gaussian(state: NDArray[np.uint64], out: NDArray[Any], sigma: float) -> None:
    words, n = (state[0], state[1], state[2], state[3]), 0
    while n < len(out):
        bits, words = _next(words)
        layer = bits & _Bits(255)
        value = np.int64(bits >> _Bits(9) & _Bits(2**52 - 1)) * _STEPS[bits & _Bits(511)]
        if abs(value) >= _INSIDE[layer]:
            if layer:
                share, words = _uniform(words)
                low, high = _HEIGHTS[layer], _HEIGHTS[layer - _Bits(1)]
                if low + share * (high - low) >= math.exp(-0.5 * value * value):
                    continue
            else:
                beyond = limit = 0.0
                while beyond * beyond >= limit:
                    first, words = _uniform(words)
                    second, words = _uniform(words)
                    beyond, limit = -math.log1p(-first) / _TAIL, -2 * math.log1p(-second)
                value = -(_TAIL + beyond) if bits >> _Bits(17) & _Bits(1) else _TAIL + beyond
        out[_Bits(n)] = sigma * value
        n += 1
    state[0], state[1], state[2], state[3] = words


@kernel(inline=False)
def chosen(state: NDArray[np.uint64], probability: float, places: NDArray[Any]) -> NDArray[Any]:
    """Of the indices of `places`, each with a probability. They are written into it."""
    words, count = (state[0], state[1], state[2], state[3]), 0
    for n in range(len(places)):
        draw, words = _uniform(words)
        places[_Bits(count)] = n
        count += draw < probability
    state[0], state[1], state[2], state[3] = words
    return places[:count]


@kernel
def _next(words: Any) -> tuple[Any, Any]:
    a, b, c, count = words
    bits, turned = a + b + count, c << _Bits(24) | c >> _Bits(40)
    return bits, (b ^ b >> _Bits(11), c + (c << _Bits(3)), turned + bits, count + _Bits(1))


@kernel
def _uniform(words: Any) -> tuple[Any, Any]:
    bits, words = _next(words)
    return np.int64(bits >> _Bits(11)) / 2**53, words
