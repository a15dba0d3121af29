"""How much a window looks like the template, whatever its size and its baseline.

On a busy channel everything stands out of the noise, and only its shape tells the wanted pulse.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, conj

from .statistics import shifted

_FLAT = 1e-3  # the share of a template's energy that is not in its mean


@kernel(inline=False)
def similarities(x: NDArray[Any], unit: NDArray[Any], candidates: NDArray[Any]) -> NDArray[Any]:
    """The size of each window's correlation coefficient with a template whose energy is 1.

    A flat template has no shape but its level, so then the window keeps its mean.
    """
    found, pulse, frequency = np.zeros(len(candidates)), unit, 0.0
    for index in range(len(candidates)):
        if candidates[index]["frequency"] != frequency:
            frequency = float(candidates[index]["frequency"])
            pulse = shifted(unit, frequency, 0)
        product = window_sum = pulse_sum = 0j
        energy = 0.0
        for k in range(len(pulse)):
            sample = np.complex128(x[candidates[index]["place"] + k])
            product, energy = product + sample * conj(pulse[k]), energy + abs2(sample)
            window_sum, pulse_sum = window_sum + sample, pulse_sum + pulse[k]
        pulse_energy = 1 - abs2(pulse_sum) / len(pulse)
        if pulse_energy > _FLAT:
            product -= window_sum * conj(pulse_sum) / len(pulse)
            energy = (energy - abs2(window_sum) / len(pulse)) * pulse_energy
        found[index] = abs(product) / energy**0.5 if energy > 0 else 0.0
    return found
