"""`Forecaster` beside statsforecast's AutoETS, or its MSTL for long seasons, with intervals."""

import warnings

import numpy as np
from harness import heading, race, recordings, restart_steadily, row

from corrflow.blocks import FileSource, Forecaster, MackeyGlassSource
from corrflow.runtime import Flowgraph

try:
    from statsforecast.models import MSTL, AutoETS
except ImportError:
    AutoETS = None


def generated(length, period):
    time, noise = np.arange(length), np.random.default_rng(0).normal(0, 1, (2, length))
    return 100 + time / 10 + 10 * np.sin(2 * np.pi * time / period) + noise[0] + noise[1].cumsum()


def compare(job, x, steps, seasons, ours=None):
    ours, is_long = ours or (lambda: Forecaster(steps=steps)(x)), max(seasons) >= 24
    peer = f"statsforecast {'MSTL' if is_long else 'AutoETS'}"
    if AutoETS is None:
        row(job, race(ours)[0], peer, None)
        return
    model = MSTL(seasons) if is_long else AutoETS(seasons[0])
    repeats = 2 if max(seasons) > 1 else 10  # a job of a millisecond takes some rounds to settle
    times = race(ours, lambda: model.forecast(x, steps, level=[95]), repeats=repeats)
    row(job, times[0], peer, times[1])


if __name__ == "__main__":
    restart_steadily()
    warnings.simplefilter("ignore")
    heading("Forecasting")
    if data := recordings():
        for job, name, steps, seasons in [
            ("Airline passengers, 144 months", "airline-passengers", 24, [12]),
            ("CO₂, 2,284 weeks", "co2", 52, [52]),
            ("Taxi rides, 10,320 half hours", "nyc_taxi", 96, [48, 336]),
            ("Sunspots, 309 years, no season", "sunspots", 10, [1]),
        ]:
            x = FileSource(path=data / f"series/{name}.csv", channel=0, gaps="interpolate")()
            compare(job, x, steps, seasons)
    compare("Generated, 25 years, no season", generated(25, np.inf), 6, [1])
    compare("1,000 days, no season", generated(1000, np.inf), 28, [1])
    compare("40 quarters", generated(40, 4), 8, [4])
    compare("2,000 hours", generated(2000, 24), 48, [24])
    x = generated(240, 12)
    compare("240 months", x, 24, [12])
    graph = Flowgraph()
    graph.add("array_source", "series", values=x)
    graph.add("forecaster", "forecast", steps=24)
    graph.connect("series", "forecast")
    compare("The same in a flowgraph", x, 24, [12], graph.run)
    compare("Mackey-Glass, 1,000 samples, by kernels", MackeyGlassSource(length=1000)(), 50, [1])
