"""The two sets of ports that any model can have: a filter's and a predictor's."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, In, Inlet, Out, Outlet, Param, Real, Vector, state

from ..adaptive import NLMSFilter
from .online import OnlineModel
from .scaled import MAX_POINT


class Filter(OnlineModel, baseline=NLMSFilter):
    """Estimates desired[n] from x[n − length + 1 … n]. `x` may have several channels."""

    length: Annotated[
        int,
        Param(
            "Number of recent samples of x from which each output is made",
            unit="samples",
            ge=1,
            le=MAX_POINT,
        ),
    ] = 4

    def setup(self, x: Inlet, desired: Inlet, output: Outlet, error: Outlet) -> None:
        x.history = self.length - 1
        output.unit = error.unit = desired.signal.unit
        self.prepare(x.dtype, self.length, x.shape[0], 0)

    def work(
        self, x: In[Vector[Real]], desired: In[Real], output: Out[Real], error: Out[Real]
    ) -> None:
        self.advance(x, desired, output)
        np.subtract(desired, output, out=error)


class Predictor(OnlineModel):
    """Estimates x[n] from the `order` samples up to x[n − horizon], and from nothing later."""

    order: Annotated[
        int,
        Param(
            "Number of past samples from which each prediction is made",
            unit="samples",
            ge=1,
            le=MAX_POINT,
        ),
    ] = 10
    horizon: Annotated[
        int, Param("How far ahead each prediction looks", unit="samples", ge=1, le=100_000)
    ] = 1
    forecast_length: Annotated[
        int,
        Param(
            "How far the `forecast` output runs past the signal's end",
            unit="samples",
            ge=1,
            le=100_000,
        ),
    ] = 100

    latest: NDArray[Any] = state()
    """The samples that a forecast starts from."""

    def setup(self, x: Inlet, forecast: Outlet | None) -> None:
        self.prepare(x.dtype, self.order, 1, self.horizon)
        x.history = self.incomplete
        if forecast:
            forecast.per_step, forecast.length = 0, self.forecast_length
            forecast.shift = (x.length or 0) * x.signal.period

    def work(
        self, x: In[Real], prediction: Out[Real], error: Out[Real], forecast: Out[Real] | None
    ) -> None:
        self.follow(x, prediction, error)

    def follow(
        self,
        x: NDArray[Any],
        prediction: NDArray[Any],
        error: NDArray[Any],
        variance: NDArray[Any] | None = None,
    ) -> None:
        """Do the shared part of `work`, and keep the samples that a forecast would start from."""
        span = self.order + self.lag
        self.advance(x[:, None], x[span:], prediction, variance)
        np.subtract(x[self.incomplete :], prediction, out=error)
        self.latest = x[-span:].copy()

    def finish(self, forecast: NDArray[Any] | None = None) -> None:
        if forecast is not None:
            self._forecast(forecast)
        super().finish()

    def _forecast(self, forecast: NDArray[Any]) -> None:
        """Continue the signal, with the model's predictions as its input."""
        if self.position < self.order + self.lag:
            raise BlockError(
                f"a forecast starts from {self.order + self.lag} samples, and the signal is too "
                f"short: it has {self.position}."
            )
        self.end_warm_up("forecast_length")
        span = len(self.latest)
        series = np.concatenate([self.latest, np.zeros(len(forecast) + self.horizon)])
        for first in range(0, len(forecast), self.horizon):
            known = series[first : first + span, None]
            series[first + span :][: self.horizon] = self.predict(known)
            self.context.progress(min((first + self.horizon) / len(forecast), 1))
        forecast[:] = series[span:][: len(forecast)]
