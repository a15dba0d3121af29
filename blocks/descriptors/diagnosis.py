import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, In, Inlet, Number, kernel, state

from ..maths.robust import KERNEL_SCALES, REFERENCE, centre_and_scale, order_statistic

_OUTLIER = 5.0  # robust standard deviations; one Gaussian sample in 1.7 million lies beyond
_FRAME = 4 * REFERENCE
_TAIL_SHARE = 0.01
_RESULTS = "tail_index", "kurtosis", "outliers", "robust_scale", "scale_ratio", "kernel_size"


@kernel(inline=False, reorder=True)
def _sums(distances: NDArray[Any], scale: float) -> tuple[float, float, int, int, float]:
    """The second and fourth powers, the outliers, and the tail's count and logs for Hill."""
    second, fourth, outliers = 0.0, 0.0, 0
    for n in range(len(distances)):
        square = min(distances[n] / scale, 1e70) ** 2
        second, fourth = second + square, fourth + square * square
        outliers += square > _OUTLIER**2
    count = min(math.ceil(_TAIL_SHARE * len(distances)), len(distances) - 1)
    edge, excess = order_statistic(distances, len(distances) - 1 - count), 0.0
    for distance in distances:
        if distance > edge > 0:
            excess += math.log(distance) - math.log(edge)
    return second, fourth, outliers, count * (edge > 0), excess


class NoiseDiagnosis(Block):
    """Report how impulsive a signal is, and so whether a robust method may help.

    | Result | Of Gaussian noise | Is |
    |---|---|---|
    | `tail_index` | about 9 | Hill's estimate from the top 1%; under 2, the variance is infinite |
    | `kurtosis` | 3, or 2 if complex | The fourth moment over the squared second |
    | `outliers` | 0 | The share of samples beyond 5 robust standard deviations |
    | `scale_ratio` | 1 | The ordinary standard deviation over the robust one |

    Each stretch of 8,192 samples is measured against its own median and scale. Wanted pulses, such
    as heartbeats, count as impulses too.

    >>> report = NoiseDiagnosis()(np.random.default_rng(0).standard_cauchy(100_000))
    >>> print(report["verdict"], report["tail_index"].round(1))
    impulsive 1.0
    """

    sums: NDArray[Any] = state(np.zeros(7))

    def setup(self, x: Inlet) -> None:
        x.frame = _FRAME

    def work(self, x: In[Number]) -> None:
        centre, scale = centre_and_scale(x)
        if scale:
            sums = _sums(abs(x.astype(np.result_type(x, float), copy=False) - centre), scale)
            self.sums += (len(x), len(x) * math.log(scale), *sums)

    def report(self) -> dict[str, Any]:
        count, log_scale, second, fourth, outliers, tail, excess = self.sums
        if not count:
            return dict.fromkeys(_RESULTS, 0.0) | {"verdict": "constant"}
        scale, ratio = math.exp(log_scale / count), math.sqrt(second / count)
        impulsive = outliers / count > 1e-3
        some = "a few impulses" if outliers > 1 + 1e-5 * count else "not impulsive"
        index, kurtosis = tail / excess if excess else math.inf, count * fourth / second**2
        values = index, kurtosis, outliers / count, scale, ratio, KERNEL_SCALES * scale
        return dict(zip(_RESULTS, values, strict=True)) | {
            "verdict": "impulsive" if impulsive else some
        }
