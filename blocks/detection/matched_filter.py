"""Matched filters: one detector, with a linear or a correntropy statistic."""

from typing import Annotated

from corrflow.runtime import Auto, Param

from .pulse_detector import PulseDetector
from .scorer import Statistic
from .statistics import correlation, fitted_correntropy, plain_correntropy

_BARKER = {"template": [1, 1, 1, -1, -1, 1, -1], "false_alarm": 0.01}
_SEARCH = {
    "template": [[1, 1j, -1, 1, 1, -1j, 1, -1], [1, -1, 1j, 1j, -1, 1, 1, 1]],
    "max_offset": 1000,
    "select": "all",
    "false_alarm": 0.01,
}


class MatchedFilter(
    PulseDetector,
    examples=[_BARKER, {"template": "0..0.02", "statistic": "plain", "false_alarm": 0.01}, _SEARCH],
):
    """Find a known pulse by correlation: the best detector in white Gaussian noise.

    Item n belongs to the window that starts at sample n. `amplitude` is the least-squares multiple
    of the template, and `score` its size in standard deviations of the local noise. `fitted` takes
    off the noise's centre first; `plain` correlates the signal as it is. One large impulse looks
    like a pulse to it, so in impulsive noise the threshold has to rise, and pulses are missed.
    Banks, `auto` and `max_offset` work as they do in `CorrentropyMatchedFilter`.

    >>> x = np.random.default_rng(0).standard_normal(5000)
    >>> x[1234:1241] += 4 * np.array([1, 1, 1, -1, -1, 1, -1])
    >>> MatchedFilter(template=[1, 1, 1, -1, -1, 1, -1])(x).detections["start"]
    array([1234])
    """

    def make_statistic(self) -> Statistic:
        return Statistic(correlation, centred=self.statistic == "fitted")


class CorrentropyMatchedFilter(
    PulseDetector,
    baseline=MatchedFilter,
    examples=[
        _BARKER,
        _BARKER | {"statistic": "plain"},
        {"template": "0..0.001", "min_gap": 0.01},
        _SEARCH,
        {"template": "auto", "pulse_duration": 0.002, "mark": "peak", "false_alarm": 0.01},
    ],
):
    """Find a known pulse in impulsive noise, where samples that fit badly count for nothing.

    For each window r it fits the amplitude c of the template t, and with k(e) = exp(−|e|²/2σ²)

        score² ∝ Σ [k(r − c·t) − k(r)]

    in standard deviations of the noise. Item n belongs to the window that starts at sample n.
    `plain` is the mean of k(r − t), as in Principe's "Information Theoretic Learning" slides
    (2007); it finds only pulses of the template's own size and offset.

    With several templates, `score` and `amplitude` are the best one's, or have a channel for each
    with `select: all`. The optional output `templates` gives the templates when the input ends, a
    channel for each: plot it, or save it and give the file as `template`. With `max_offset`, or
    over 256 samples, only windows that pass a screen are fitted, and the rest keep its score.

    In Gaussian noise it finds a few per cent fewer weak pulses than `MatchedFilter`, and a
    well-set clipper ahead of that often comes close. It needs impulses that are short beside the
    template, so keep linear filters out of its way. Clicks or swells that look like the template
    are detected as pulses, however low `false_alarm` is.

    >>> x = np.random.default_rng(0).standard_cauchy(5000)
    >>> pulse = np.sin(np.arange(40) ** 2 / 30)
    >>> x[1234:1274] += 9 * pulse
    >>> CorrentropyMatchedFilter(template=pulse)(x).detections["start"]
    array([1234])
    """

    kernel_size: Annotated[
        float | Auto, Param("Width σ of the kernel; `auto` is 2.1 robust standard deviations", gt=0)
    ] = "auto"

    def make_statistic(self) -> Statistic:
        size = 0.0 if self.kernel_size == "auto" else self.kernel_size
        if self.statistic == "fitted":
            return Statistic(fitted_correntropy, size)
        return Statistic(plain_correntropy, size, centred=False)
