"""The blocks of the `anomalies` example beside a rolling median that may raise as many alarms."""

import numpy as np
from harness import recordings, table
from reference import series as sr


def counts(x, windows):
    alarms = sr.alarms(x)
    medians = [sr.median_alarms(x, length, len(alarms)) for length in sr.MEDIAN_LENGTHS]
    return [len(windows), len(alarms), *(sr.windows_found(a, windows) for a in (alarms, *medians))]


if __name__ == "__main__":
    print("""
## Anomalies

The blocks of [`anomalies`](forecasting.md#anomalies) on five series of the Numenta Anomaly
Benchmark, counting the labelled windows that hold an alarm. The rival takes as many of the samples
that lie furthest from the median of those before them, and may rank the whole record to do so.
Glitches move one sample in 200 by five standard deviations. All five series had a part in choosing
the constants, so none is held out.""")
    series = list(sr.labelled(recordings()))
    clean = {name: counts(x, windows) for name, x, windows in series}
    spoilt = [counts(sr.with_glitches(x), windows) for _, x, windows in series]
    rows = clean | {"All": np.sum([*clean.values()], 0), "All, with glitches": np.sum(spoilt, 0)}
    medians = (f"Median of {length}" for length in sr.MEDIAN_LENGTHS)
    table(
        ["Series", "Windows", "Alarms", "corrflow", *medians],
        ([name, *row] for name, row in rows.items()),
    )
