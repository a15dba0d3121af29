"""Whether the matched filters keep their false-alarm rate, and what they then detect."""

import numpy as np
import scipy.io
import scipy.ndimage
import scipy.stats
from harness import recordings, table
from reference import detection_trials as trials

from corrflow.blocks import Blanker, Clipper, CorrentropyMatchedFilter, FileSource, MatchedFilter

TEMPLATES = {"±1, 20": trials.CODE, "±1, 7": trials.BARKER, "Chirp, 41": trials.CHIRP}
LIMITS = 0.5, 1, 2, 3, 4, 8, 16, 64
CHANCES = 1e-3, 1e-4, 1e-5
CFAR_CELLS = 65, 257, 1025


def block(detector):
    def detect(x, template, chance):
        made = detector(template=template, false_alarm=chance, min_gap=0)
        return made(x, rate=1).detections["start"]

    return detect


def correlator(cells):
    """A Gaussian threshold on the correlation, whose scale is its median over all or some cells."""

    def detect(x, template, chance):
        size = abs(np.correlate(x - np.median(x), template))
        level = scipy.ndimage.median_filter(size, cells) if cells else np.median(size)
        return np.flatnonzero(size > level / 0.6745 * scipy.stats.norm.isf(chance / 2))

    return detect


def real_noises(data):
    dishes = FileSource(path=data / "noise/dishes.wav")()
    crackle = FileSource(path=data / "records/crackle.wav")()
    (motion,) = (v for name, v in scipy.io.loadmat(data / "ecg/EM.mat").items() if name[0] != "_")
    noises = {
        "Dishes, first half": dishes[: len(dishes) // 2],
        "Second half": dishes[len(dishes) // 2 :],
        "Vinyl crackle": crackle[:, 0],
        "Its other channel": crackle[:, 1],
        "Electrode motion": motion[:, 0],
        "Its other lead": motion[:, 1],
    }
    return {name: x.astype("f4") for name, x in noises.items()}


def excess(method, x, template, chance):
    return len(method(x, template, chance)) / (chance * len(x))


def least_level(method, x, template):
    """The pulse energy at which 80% are found, in dB over that of a sample-to-sample step."""
    starts, low, high = np.arange(500, len(x) - 500, 1500), 0.0, 64.0
    unit = np.median(abs(np.diff(x))) / np.linalg.norm(template)
    while high - low > 0.5:
        middle = (low + high) / 2
        pulses = trials.with_pulses(x, template, starts, unit * 10 ** (middle / 20))
        is_enough = np.isin(starts, method(pulses, template, CHANCES[-1])).mean() >= 0.8
        low, high = (low, middle) if is_enough else (middle, high)
    return high


def on_real_noise(noises):
    rows, ours = [], block(CorrentropyMatchedFilter)
    for name, template in TEMPLATES.items():
        cells = [[f"{excess(ours, x, template, p):.1f}" for p in CHANCES] for x in noises.values()]
        rows.append([name, *map(" / ".join, cells)])
    table(["Template", *noises], rows)


def beside_rivals(noises):
    def best_cfar(x):
        methods = map(correlator, CFAR_CELLS)
        return min(methods, key=lambda method: excess(method, x, trials.CODE, CHANCES[-1]))

    choices = {
        "`CorrentropyMatchedFilter`": lambda x: block(CorrentropyMatchedFilter),
        "`MatchedFilter`": lambda x: block(MatchedFilter),
        "Correlation, one threshold": lambda x: correlator(0),
        "Median CFAR, best of three lengths": best_cfar,
    }
    rows = [[name] for name in choices]
    for row, choose in zip(rows, choices.values(), strict=True):
        for x in noises.values():
            method = choose(x)
            ratio = excess(method, x, trials.CODE, CHANCES[-1])
            row.append(f"{ratio:.1f}, {least_level(method, x, trials.CODE):.0f} dB")
    table(["Method", *noises], rows)


def on_generated_noise():
    kinds = {
        "Gaussian": "gaussian",
        "Mixture": "mixture",
        "Stable α 1.1": "stable",
        "Complex stable α 1.5": "complex",
        "AR(0.9)": "coloured",
    }

    def ratio(kind, template):
        return trials.false_alarm_ratio(CorrentropyMatchedFilter, kind, template, 1e-4, range(3))

    rows = [
        [name, *(f"{ratio(k, t):.2f}" for k in kinds.values())] for name, t in TEMPLATES.items()
    ]
    table(["Template", *kinds], rows)


def detection(data):
    cases = ("gaussian", 0.8), ("mixture", 0.3), ("stable", 1.5)
    detectors = {
        "Linear": (MatchedFilter, [{}]),
        "Clipper, then linear": (MatchedFilter, [{"front": Clipper(factor=f)} for f in LIMITS]),
        "Blanker, then linear": (MatchedFilter, [{"front": Blanker(factor=f)} for f in LIMITS]),
        "Correntropy": (CorrentropyMatchedFilter, [{}]),
    }
    rows = []
    for name, (detector, fronts) in detectors.items():
        found = [
            [trials.detection_probability(detector, *case, **front) for case in cases]
            + [trials.best_ecg_f1(data, detector, cauchy, **front) for cauchy in (0, 0.2)]
            for front in fronts
        ]
        rows.append([name, *(f"{value:.3f}" for value in np.max(found, axis=0))])
    noises = "Gaussian, amplitude 0.8", "Mixture, 0.3", "Stable α 1.1, 1.5"
    table(["Detector", *noises, "ECG", "ECG + 0.2·Cauchy"], rows)


noises = real_noises(recordings())
print("\n## Matched filters\n")
print(
    "False alarms of `CorrentropyMatchedFilter` over those requested, at chances of 10⁻³ / 10⁻⁴ / "
    "10⁻⁵. Every window above the threshold counts; at 10⁻⁵ only 2 to 7 are expected. The test for "
    "bursts was designed on the dishes and the first channels; the other channels are held out."
)
on_real_noise(noises)
print(
    "\nAt 10⁻⁵ with the code of 20: that ratio, and the pulse energy at which 80% are found, over "
    "that of the noise's median step from sample to sample. Lower is better in both."
)
beside_rivals(noises)
print("\nThe ratio at 10⁻⁴ in three million windows of generated noise:")
on_generated_noise()
print(
    "\nThe share of 4,000 pulses found (the code of 20, one-sided, at a false-alarm chance of "
    "0.01); and the best F1 within 75 ms on ten minutes of MIT-BIH record 100. In each column the "
    "clipper and the blanker have the best of eight levels, from 0.5 to 64 standard deviations."
)
detection(recordings())
