"""Heart rate variability from faulty beat times, and a fetal ECG without the mother's beats."""

import warnings

import neurokit2
import numpy as np
from harness import recordings, table
from scipy import signal

from corrflow.blocks import (
    DetectionScore,
    EventIntervals,
    EventSource,
    FileSource,
    FillGaps,
    SubtractAverage,
)


def events(samples, rate):
    return np.rec.fromarrays([samples, samples / rate], names="start,time")


def by_corrflow(samples, **settings):
    report = EventIntervals(**settings)(events(samples, 360), outputs=[])
    return report["sdnn_ms"], report["rmssd_ms"]


def by_neurokit(samples):
    corrected = neurokit2.signal_fixpeaks(samples, 360, method="Kubios")[1]
    return spreads(np.diff(corrected))


def spreads(intervals):
    """SDNN and RMSSD of intervals in samples, with NaN for those that do not count."""
    in_ms = intervals / 0.36
    return np.nanstd(in_ms, ddof=1), np.sqrt(np.nanmean(np.diff(in_ms) ** 2))


def variability():
    methods = {
        "`EventIntervals`": by_corrflow,
        "`tolerance: null`": lambda samples: by_corrflow(samples, tolerance=None),
        "NeuroKit2, corrected by `signal_fixpeaks`": by_neurokit,
    }
    random, errors = np.random.default_rng(0), []
    for path in sorted(recordings().glob("ecg/*.atr")):
        beats = EventSource(path=path, labels=["beats"])()
        samples, normal = beats["start"], np.isin(beats["label"], list("NLR"))
        both = normal[1:] & normal[:-1]
        if both.mean() >= 0.5:
            truth = np.tile(spreads(np.where(both, np.diff(samples), np.nan)), 2)
            extra = random.integers(0, samples[-1], len(samples) // 50)
            faulty = np.union1d(samples[random.random(len(samples)) > 0.02], extra)
            found = [[*method(samples), *method(faulty)] for method in methods.values()]
            errors.append(100 * abs(found / truth - 1))
    print(
        f"Error in percent, median / worst, over the {len(errors)} MIT-BIH records with mostly "
        "normal beats. The methods get the annotated times of all beats; the truth uses the labels "
        "too. The faulty times have 2% missed and 2% extra beats. The rule for normal intervals "
        "was chosen on these records.\n"
    )
    cells = zip(methods, np.median(errors, axis=0), np.max(errors, axis=0), strict=True)
    table(
        ["Method", "SDNN", "RMSSD", "SDNN, faulty", "RMSSD, faulty"],
        [[name, *map("{:.0f} / {:,.0f}".format, middle, worst)] for name, middle, worst in cells],
    )


def band(x, low, high):
    return signal.sosfiltfilt(signal.butter(2, [low, high], "bp", fs=1000, output="sos"), x, axis=0)


def mothers_beats(x):
    """The high peaks of the first principal component."""
    narrow = band(x, 5, 25)
    lead = narrow @ np.linalg.svd(narrow, full_matrices=False)[2][0]
    lead *= np.sign(np.sum(lead**3))
    return signal.find_peaks(lead, height=np.percentile(lead, 99.3) / 2, distance=350)[0]


def minus_mean(x, beats):
    starts, y = beats[(beats >= 250) & (beats < len(x) - 450)] - 250, x.copy()
    mean = np.mean([x[start : start + 700] for start in starts], axis=0)
    for start in starts:
        y[start : start + 700] -= mean
    return y


def fetal_f1(y, truth):
    leads = band(y, 8, 45).T
    peaks = (signal.find_peaks(lead, distance=300)[0] for lead in (*leads, *-leads))
    return max(100 * DetectionScore(tolerance=0.05)(events(p, 1000), truth)["f1"] for p in peaks)


def subtraction():
    methods = {
        "Nothing subtracted": lambda x, beats: x,
        "The mean beat, in NumPy": minus_mean,
        "`fit: false`": lambda x, beats: SubtractAverage(fit=False)(
            x, events(beats, 1000), rate=1000
        ),
        "`SubtractAverage`": lambda x, beats: SubtractAverage()(x, events(beats, 1000), rate=1000),
    }
    scores = []
    for path in sorted(recordings().glob("fetal/*.hea")):
        x = band(FillGaps()(FileSource(path=path)()), 3, 100)
        truth, beats = EventSource(path=path.with_suffix(".fqrs"))(), mothers_beats(x)
        scores.append([fetal_f1(method(x, beats), truth) for method in methods.values()])
    print(
        f"\nThe mother's beats subtracted from {len(scores)} abdominal ECGs of the PhysioNet/CinC "
        "Challenge 2013. F1 in percent of the fetal beats, within 50 ms, from the peaks of the "
        "best channel and sign. No constant was chosen on them.\n"
    )
    table(list(methods), [[f"{score:.1f}" for score in np.mean(scores, axis=0)]])


warnings.simplefilter("ignore")
print("\n## Heart rate variability and pulse subtraction\n")
variability()
subtraction()
