"""Stage 1: take out impulses, before a linear filter smears them into the shape of a pulse."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, largest, load, maximum, minimum, sqrt, store, total, zeros

from ..maths.kernels import gaussian

NOISE_SIZES = 2.0
"""The kernel size in units of the residual's scale."""
NO_IMPULSES = 8.0
"""A frame with no residual above so many scales is left alone, so that hum stays a pure tone."""
SLOPE_SIZES = 1.0
"""The median flattens a pulse's peak by about as much as it changes nearby, so that is spared."""


@kernel(inline=False)
def repair_impulses(x: NDArray[Any], reach: int, median: NDArray[Any], y: NDArray[Any]) -> None:
    """Move each sample towards the median of its neighbours, by its correntropy weight.

    y = m + w·(x − m), with w = exp(−u⁴/2), where u is x − m in kernel sizes. The median m spans
    `reach` samples to each side, and is kept in the scratch array `median`. The first and last
    3·`reach` samples of `y` are not valid.
    """
    near, far = round(reach / 3), round(2 * reach / 3)
    inner = x[: len(x) - reach]
    roots, highest = zeros(x), zeros(x)
    for n in range(reach, len(inner), LANES):
        centre = load(inner, n)
        middle = _median_of_seven(
            load(x, n - reach),
            load(x, n - far),
            load(x, n - near),
            centre,
            load(x, n + near),
            load(x, n + far),
            load(x, n + reach),
        )
        store(median[: len(inner)], n, middle)
        distance = abs(centre - load(median[: len(inner)], n))
        roots += sqrt(distance)
        highest = maximum(highest, distance)
    # Square roots keep this scale small among impulses, and above zero on quantised data.
    scale = (total(roots) / (len(inner) - reach)) ** 2
    if largest(highest) <= NO_IMPULSES * scale:
        for n in range(0, len(x), LANES):
            store(y, n, load(x, n))
        return
    for n in range(2 * reach, len(x), LANES):
        middle = load(median, n)
        before, after = load(median, n - 2 * reach), load(median, n + 2 * reach)
        slope = maximum(abs(middle - before), abs(middle - after))
        residual = load(x, n) - middle
        misfit = residual / maximum(
            SLOPE_SIZES * slope + NOISE_SIZES * scale, np.finfo(x.dtype).tiny
        )
        store(y, n, middle + gaussian(misfit * misfit, 1.0) * residual)


@kernel
def _median_of_seven(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any) -> Any:
    """The two middle values of six are found first, and then limit the seventh."""
    a, b, c = sorted_three(a, b, c)
    e, f, g = sorted_three(e, f, g)
    third = maximum(maximum(minimum(a, g), minimum(b, f)), minimum(c, e))
    fourth = minimum(minimum(maximum(a, g), maximum(b, f)), maximum(c, e))
    return minimum(maximum(d, third), fourth)


@kernel
def sorted_three(a: Any, b: Any, c: Any) -> tuple[Any, Any, Any]:
    low, high = minimum(a, b), maximum(a, b)
    return minimum(low, c), maximum(low, minimum(high, c)), maximum(high, c)
