"""`benchmarks/forecasting.py` times the forecaster on real series too."""

import contextlib

import numpy as np
import pandas as pd

from corrflow import blocks

from . import Same, job


def seasonal(signal, block):
    cycle = 5 * np.sin(2 * np.pi * np.arange(signal.length) / 12)
    return {"x": (signal() + cycle).astype(signal.dtype)}


@job(blocks.Forecaster, small={"steps": 24}, inputs=seasonal, longest=3000)
def _(block, x):
    with contextlib.suppress(ImportError):
        from statsforecast.models import AutoETS

        return {"statsforecast AutoETS": lambda: AutoETS(12).forecast(x, block.steps, level=[95])}
    return {}


@job(blocks.SeasonalPredictor, inputs=seasonal, least_long=1_000_000)
def _(block, x):
    def by_phase():
        """The median of the last seven cycles, with the season given."""
        return pd.DataFrame(x[: len(x) // 12 * 12].reshape(-1, 12)).rolling(7).median()

    return {"pandas rolling median": by_phase}


@job(blocks.AnomalyDetector, shortest=200)
def _(block, x):
    def scores():
        power = pd.Series(x * x).ewm(alpha=1 / 3000).mean()
        return np.flatnonzero(pd.Series(x).rolling(2).min() ** 2 > block.threshold**2 * power)

    return {"pandas": scores}


@job(blocks.Difference)
def _(block, x):
    return {"NumPy": Same(lambda: np.diff(x, prepend=x.dtype.type(0)))}


@job(blocks.Undifference)
def _(block, x):
    return {"NumPy": Same(lambda: np.cumsum(x), 1e-3)}


@job(blocks.ForecastScore)
def _(block, prediction, truth):
    def sums():
        errors = (prediction - truth)[1:], np.diff(truth)
        return [(abs(error).sum(), error @ error) for error in errors]

    return {"NumPy": sums}
