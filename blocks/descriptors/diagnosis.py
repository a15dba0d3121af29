import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, In, Inlet, Number, state

from ..detection.noise_model import KERNEL_SCALES
from ..maths.robust import REFERENCE, centre_and_scale

_OUTLIER = 5.0  # robust standard deviations; one Gaussian sample in 1.7 million lies beyond
_FRAME = 4 * REFERENCE
_TAIL_SHARE = 0.01
_RESULTS = "tail_index", "kurtosis", "outliers", "robust_scale", "scale_ratio", "kernel_size"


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
    """

    sums: NDArray[Any] = state(np.zeros(7))

    def setup(self, x: Inlet) -> None:
        x.frame = _FRAME

    def work(self, x: In[Number]) -> None:
        centre, scale = centre_and_scale(x)
        if not scale:
            return
        sizes = np.minimum(abs(x.astype(np.result_type(x, float)) - centre) / scale, 1e70)
        tail = np.sort(sizes)[-math.ceil(_TAIL_SHARE * len(x)) - 1 :]
        excess = np.log(tail[1:] / tail[0]) if tail[0] > 0 else tail[:0]
        moments = [np.sum(sizes**2), np.sum(sizes**4), np.sum(sizes > _OUTLIER)]
        self.sums += [len(x), len(x) * math.log(scale), *moments, len(excess), excess.sum()]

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
