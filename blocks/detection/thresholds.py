"""The threshold of each template in each frame, from a model of the recent noise."""

import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2

from ..maths.robust import KERNEL_SCALES
from .background import Background
from .bank import Bank
from .bursts import Usual
from .noise_model import NoiseModel
from .simulation import gaussian_threshold, simulated_threshold
from .statistics import gaussian_efficiency

_MODELLED_SAMPLES = 2**14
_REFRESH = 2**20  # samples between two models of steady noise
_MOST_SIMULATED = 256  # samples of a template; for a longer one the formula errs on the safe side
_MANY_TAPS = 48  # a sum over so many is Gaussian, if its terms are bounded
_TAP_SIZES = 16  # so many stand for all the taps of a long template
_NEARLY_GAUSSIAN = 0.3  # the most by which quantiles within 3σ may differ, in σ
_IMPULSIVE = 0.003  # the share of outliers; Gaussian noise has a sixth of that
_COLOURED = 0.3  # the correlation at lag 1
_WARIER, _RELAXING = 1.4, 0.99  # noise that keeps changing must change by more to be modelled anew
_SAME_SHAPE = 0.9  # a template that correlates so well with the modelled one keeps its threshold
_LEAST_SCORE = 0.25  # rounding errors score less


class Thresholds:
    """Models the noise from one frame when it starts or changes, and again once more is known."""

    def __init__(self, false_alarm: float):
        self.false_alarm = false_alarm
        self.recent: deque[NDArray[Any]] = deque()
        """The noise since it last changed, up to the present call."""
        self.traits = np.full(4, np.inf)
        """Those of the frame in which it was last modelled."""
        self.lasted = self.due = 0
        """The samples since it changed, and how many they will be when it is next modelled."""
        self.tolerance = 1.0
        """The difference of traits that is a change, as it was when the noise last changed."""
        self.units = np.empty((0, 0))
        """The templates that `levels` belong to."""
        self.levels, self.usual = np.empty(0), Usual()
        self.settled = self.levels
        """The latest thresholds that did not come from the first frame after a change."""

    def __call__(self, bank: Bank, background: Background) -> tuple[NDArray[Any], NDArray[Any]]:
        """The thresholds by frame, template and frequency; and each frame's usual loudness."""
        traits, frame = _traits(bank, background), background.frame
        levels = np.empty((background.frames, len(bank.templates), len(bank.offsets)))
        usual = np.empty((background.frames, len(self.usual)))
        index = since = 0
        while index < background.frames:
            age = self.lasted // frame
            steady = _count_steady(traits[index:], self.traits, self.tolerance, age)
            if not steady:
                self.tolerance = (
                    _WARIER * max(self.tolerance * _RELAXING**age, 1) if self.due else 1.0
                )
                self.recent.clear()
                self.lasted, self.due, since = 0, 0, index * frame
            if self.lasted >= self.due or not self._fits(bank):
                self._model(bank, background, since, index)
                self.traits = np.where(np.isnan(traits[index]), self.traits, traits[index])
                count = 1
            else:
                count = min(steady, (self.due - self.lasted) // frame)
            levels[index : index + count], usual[index : index + count] = self.levels, self.usual
            index, self.lasted = index + count, self.lasted + count * frame
        self._remember(background, since)
        return levels, usual

    def _fits(self, bank: Bank) -> bool:
        """Whether the thresholds hold for these templates, which `auto` may have changed."""
        if bank.units is self.units or bank.units.shape != self.units.shape:
            return bank.units is self.units
        return bool(abs(np.vecdot(bank.units, self.units)).min() > _SAME_SHAPE)

    def _model(self, bank: Bank, background: Background, since: int, index: int) -> None:
        """Set the thresholds from the noise from window `since` to the end of frame `index`."""
        frame, cells = background.frame, background.cells_of(index)
        stop = background.windows_of(index).stop + background.span - 1
        parts = [*self.recent, background.noise_samples(since, stop)]
        samples = np.concatenate([part[-_MODELLED_SAMPLES:] for part in parts])
        short = bank.units[bank.effective_taps <= _MANY_TAPS]
        model = NoiseModel(samples[-_MODELLED_SAMPLES:], background.span, short)
        centre = 0 if bank.statistic.centred else background.centre[cells.start]
        scale = float(background.scale[cells].max())
        self.levels = thresholds_for(bank, model, self.false_alarm, centre, scale)
        if self.lasted or not self._fits(bank):
            self.settled = self.levels
        elif bank.statistic.centred:  # one odd frame may raise the thresholds, but not lower them
            self.levels = np.maximum(self.levels, self.settled)
        self.units, self.usual = bank.units, model.usual
        wait = _REFRESH if self.lasted + frame >= _MODELLED_SAMPLES else _MODELLED_SAMPLES - frame
        self.due = self.lasted + -(-wait // frame) * frame

    def _remember(self, background: Background, since: int) -> None:
        samples = background.noise_samples(since, background.count)[-_MODELLED_SAMPLES:]
        if len(samples):
            self.recent.append(samples.copy())
        while self.recent and sum(map(len, self.recent)) - len(self.recent[0]) >= _MODELLED_SAMPLES:
            self.recent.popleft()


def _traits(bank: Bank, background: Background) -> NDArray[Any]:
    """What the thresholds depend on in each frame, scaled so that a difference of 1 matters."""
    statistic, traits = bank.statistic, np.zeros((background.frames, 4))
    traits[:, 0] = np.sqrt(background.outliers + 0.01) / 0.06
    traits[:, 1] = np.arctanh(background.colour) / 0.2
    if statistic.kernel_size or not statistic.centred:
        firsts = np.arange(0, len(background.scale), background.frame // background.cell)
        scale = np.maximum.reduceat(background.scale, firsts).astype(float)
        traits[:, 2] = np.log(scale) / 0.15
        if not statistic.centred:
            centre = background.centre[firsts]
            traits[:, 3] = np.arcsinh((centre.real + centre.imag) / scale) / 0.2
    return traits


@kernel
def _count_steady(traits: NDArray[Any], modelled: NDArray[Any], tolerance: float, age: int) -> int:
    """The frames before the first whose traits differ by more than a tolerance, which relaxes."""
    for index in range(len(traits)):
        allowed = max(tolerance * _RELAXING ** float(age + index), 1.0)
        for kind in range(len(modelled)):
            # In silence the traits of the noise's kind are NaN, and so change nothing.
            if abs(traits[index, kind] - modelled[kind]) > allowed:
                return index
    return len(traits)


def thresholds_for(
    bank: Bank, model: NoiseModel, false_alarm: float, centre: Any, scale: float
) -> NDArray[Any]:
    """By template and frequency, the levels that noise passes with the chance `false_alarm`."""
    chance = false_alarm / bank.trials
    if not bank.statistic.fits_amplitude:
        scorers = map(bank.scorer, range(len(bank.templates)))
        found = [simulated_threshold(each, model, chance, centre, scale) for each in scorers]
        # In silence every score is the same, give or take rounding, and none is a detection.
        return np.array([[level * (1 + 1e-5) + 1e-30] for level, _ in found])
    gains, gaussian = bank.gains(model), gaussian_threshold(chance, model.is_complex)
    levels = gaussian * gains
    if not bank.statistic.is_linear:
        levels *= _correntropy_spread(bank.statistic.kernel_size / scale, model)
    for index in range(len(levels)):
        if _needs_simulation(bank, index, model):
            level, gain = simulated_threshold(bank.scorer(index), model, chance, centre, scale)
            levels[index] = level * gains[index] / gain
        elif bank.statistic.is_linear:
            unit = bank.units[index]
            levels[index] = _linear_threshold(unit, model, chance, gains[index])
            levels[index] += abs(centre * unit.sum()) / scale
    if model.knows_colour:  # the gains are estimates, and widen the scores as in Student's t
        freedom = np.maximum(model.count / bank.coherence, gaussian**2)
        levels *= 1 + (gaussian**2 + 1) / (4 * freedom[:, None])
    return np.asarray(np.maximum(levels, _LEAST_SCORE))


def _needs_simulation(bank: Bank, index: int, model: NoiseModel) -> bool:
    """Whether a template's score, after the test for bursts, is too far from Gaussian."""
    is_short = bank.effective_taps[index] <= _MANY_TAPS
    if not is_short and (bank.span > _MOST_SIMULATED or bank.max_offset):
        return False
    if abs(model.correlation[1]) > _COLOURED:
        return True
    if not bank.statistic.is_linear:
        return bool(is_short)
    departure = abs(model.quantiles - model.gaussian)[abs(model.gaussian) < 3].max()
    return bool(departure > _NEARLY_GAUSSIAN or model.impulses > _IMPULSIVE)


def _linear_threshold(
    unit: NDArray[Any], model: NoiseModel, chance: float, gains: NDArray[Any]
) -> NDArray[Any]:
    """A long correlation passes a level either as a Gaussian sum, or by one large impulse."""
    taps = np.sort(abs(unit))[(2 * np.arange(_TAP_SIZES) + 1) * len(unit) // (2 * _TAP_SIZES)]
    order = np.argsort(abs(model.quantiles))
    sizes, beyond = abs(model.quantiles)[order], np.cumsum(model.shares[order][::-1])[::-1]
    levels = taps[-1] * sizes[::_TAP_SIZES]
    with np.errstate(divide="ignore", invalid="ignore"):  # a tap of 0 passes no impulse
        chances = np.nan_to_num(np.interp(levels / taps[:, None], sizes, beyond, right=0))
    lone = levels[min(np.count_nonzero(chances.mean(axis=0) * len(unit) > chance), len(levels) - 1)]
    # Larger impulses than that one are too rare to count towards the sum's power.
    power = model.mean_of(np.minimum(abs2(model.quantiles), (lone / taps[-1]) ** 2))
    spread = np.sqrt(np.maximum(gains**2 + power - 1, power * np.minimum(gains, 1) ** 2))
    return np.asarray(np.maximum(gaussian_threshold(chance, model.is_complex) * spread, lone))


def _correntropy_spread(kernel_size: float, model: NoiseModel) -> float:
    """The rms of a long template's score in white noise with the model's distribution."""
    beta = math.sqrt(2) * (kernel_size or KERNEL_SCALES)
    v = abs2(model.quantiles / beta)
    slope = model.mean_of(np.exp(-v) * (1 - (1 if model.is_complex else 2) * v))
    efficiency = gaussian_efficiency(1 / beta, model.is_complex)
    return math.sqrt(efficiency * model.mean_of(v * np.exp(-2 * v)) / max(slope, 1e-3))
