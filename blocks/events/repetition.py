import math
from collections.abc import Callable, Iterable
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, Events, In, Inlet, Out, Outlet, Param, Real, state

from ..common.events import Burst
from .envelopes import Band, Envelope, Record
from .lines import EnvelopeSpectrum, fundamental
from .rhythm import Rhythm

_SHORTEST = 256
"""Samples. Fewer cannot hold enough cycles for a verdict."""
_BRIEF = 20.0
"""The crest of a brief transient. A periodic sum of unrelated tones has about 6."""
_BINS_PER_SAMPLE = 0.8
"""The most bins that are searched in all envelopes of a record, for each of its samples."""


class _Verdict(NamedTuple):
    rhythm: Rhythm
    surprise: float
    depth: float


def _knocks(length: int) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(0)
    return {"x": random.normal(size=length) * (1 + 9 * (np.arange(length) % 77 < 6))}


class RepetitionRate(Block, examples=[{}, {"length": 2000}], example_inputs=_knocks):
    """Decide whether transients repeat, such as the knocks of a damaged bearing, and how often.

    It needs no band and no template. Impulses are set aside, the spectrum is whitened, and the
    envelopes of 17 bands are searched for a line that noise would not give. Of the lines it takes
    the one with the strongest harmonics, so a sideband or a shaft's rate does not win.

    The report says whether the signal `repeats`. If so it has the `frequency`, the `significance`
    (−log₁₀ of the chance that noise gives as clear a line anywhere), the `depth`, the band from
    `low` to `high`, and the number of `strikes`. The optional outputs are those strikes, at most
    one in a cycle, whose `peak` is half the signal's swing, and the `envelope` that showed them,
    in units of its median.

    It needs about 20 cycles, at a rate that is steady to a few percent, and names one rate only.
    Exactly periodic transients must also be brief, and either ring at a pitch far above their rate
    or have 24 harmonics above the noise: that is what tells them from hum.

    >>> random = np.random.default_rng(0)
    >>> noise = random.normal(size=24000)
    >>> RepetitionRate()(noise, rate=12000)
    {'repeats': False}
    >>> knocks = noise * (1 + 3 * (np.arange(24000) % 80 < 8))
    >>> round(RepetitionRate()(knocks, rate=12000)["frequency"])
    150
    """

    false_alarm: Annotated[
        float, Param("The greatest chance that noise alone is said to repeat", gt=0, lt=1)
    ] = 1e-3
    min_depth: Annotated[
        float,
        Param(
            "The least share of the envelope's variance that must repeat, unless the transients "
            "are brief. A healthy machine's noise swells a little with each turn",
            ge=0,
            le=1,
        ),
    ] = 0.02
    length: Annotated[
        int,
        Param(
            "A longer signal is judged in pieces of this length, and the clearest is reported",
            unit="samples",
            ge=_SHORTEST,
            le=2**24,
        ),
    ] = 2**20
    robust: Annotated[bool, Param("Blank impulses before the spectrum is whitened")] = True

    period: float = state()
    clearest: dict[str, float] = state({})
    count: int = state(0)

    def setup(self, x: Inlet, envelope: Outlet | None) -> None:
        x.frame, self.period = self.length, x.signal.period
        if envelope:
            envelope.unit = ""

    def work(self, x: In[Real], strikes: Events[Burst] | None, envelope: Out[Real] | None) -> None:
        if len(x) < _SHORTEST:
            if not self.position:
                self.context.warn(f"needs {_SHORTEST} samples for a verdict.")
            if envelope is not None:
                envelope[:] = 1
            return
        # Piece n gets 1 / n(n + 1) of the false alarms, which adds up to 1 however many there are.
        piece = self.position // self.length + 1
        trials = math.log(_BINS_PER_SAMPLE * len(x) * piece * (piece + 1))
        record = Record(x, self.robust)
        verdict = self._find(record, trials - math.log(self.false_alarm))
        if envelope is not None:
            shown = verdict.rhythm.envelope if verdict else next(record.random_part())
            held = np.sqrt(shown.power).repeat(shown.step)
            envelope[: len(held)], envelope[len(held) :] = held, held[-1]
        if verdict:
            self._note(verdict, trials)
            self._list(verdict.rhythm, x, strikes)

    def _find(self, record: Record, least: float) -> _Verdict | None:
        """The rhythm of the first view that has a line of at least that surprise."""
        verdict = _judge(record.random_part(), least, self.min_depth)
        verdict = verdict or _judge(record.periodic_part(), least, math.inf, record.has_many_lines)
        verdict = verdict or _judge(record.lines_alone(), least, math.inf, record.rings)
        if not verdict:
            clicks = (_judge([envelope], least, math.inf) for envelope in record.outliers())
            return next(filter(None, clicks), None)
        clearer = EnvelopeSpectrum(record.in_band(verdict.rhythm.envelope.band))
        return verdict._replace(rhythm=Rhythm(clearer, verdict.rhythm.line))

    def _list(self, rhythm: Rhythm, x: NDArray[Any], strikes: Events[Burst] | None) -> None:
        firsts, stops = (steps * rhythm.envelope.step for steps in rhythm.strikes())
        self.count += len(firsts)
        if strikes is not None and len(firsts):
            edges = np.column_stack([firsts, stops.clip(max=len(x) - 1)]).ravel()
            swings = (np.maximum.reduceat(x, edges) - np.minimum.reduceat(x, edges))[::2]
            strikes.extend(firsts, (stops - firsts) * self.period, swings / 2)

    def _note(self, verdict: _Verdict, trials: float) -> None:
        envelope = verdict.rhythm.envelope
        significance = (verdict.surprise - trials) / math.log(10)
        if significance > self.clearest.get("significance", 0):
            self.clearest = {
                "frequency": verdict.rhythm.line / (envelope.size * envelope.step * self.period),
                "significance": significance,
                "depth": verdict.depth,
                "low": envelope.band[0] / self.period,
                "high": envelope.band[1] / self.period,
            }

    def report(self) -> dict[str, Any]:
        if not self.clearest:
            return {"repeats": False}
        return {"repeats": True, **self.clearest, "strikes": self.count}


def _judge(
    envelopes: Iterable[Envelope],
    least: float,
    min_depth: float,
    is_no_hum: Callable[[Band, float], bool] | None = None,
) -> _Verdict | None:
    """Find the rate of some envelopes, and the clearest in which its cycle is deep or brief.

    Where they keep the spectrum's lines, those of hum may add up to a peak by chance. A brief cycle
    must then show in two bands that pass the test `is_no_hum`.
    """
    spectra = [EnvelopeSpectrum(envelope) for envelope in envelopes]
    if not (line := fundamental(spectra, least)):
        return None
    strengths = {spectrum: spectrum.strength(line.cycles) for spectrum in spectra}
    brief = []
    for spectrum in sorted(spectra, key=strengths.__getitem__, reverse=True):
        if strengths[spectrum] >= least and line.cycles < spectrum.envelope.size / 4:
            rhythm = Rhythm(spectrum, line.cycles)
            if rhythm.depth >= min_depth:
                return _Verdict(rhythm, line.surprise, rhythm.depth)
            band = spectrum.envelope.band
            if rhythm.crest >= _BRIEF and (not is_no_hum or is_no_hum(band, line.cycles)):
                brief.append(rhythm)
            if len(brief) == (2 if is_no_hum else 1):
                return _Verdict(brief[0], line.surprise, brief[0].depth)
    return None
