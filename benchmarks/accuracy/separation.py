"""`ICA` beside FastICA and Picard, and the examples that use it."""

import importlib.util
import tempfile
import warnings
from unittest import mock

import numpy as np
from harness import recordings, table
from reference import cancelling, separation
from reference.learning import sir_db

from corrflow.blocks import ICA, HighPass
from corrflow.flowgraphs import examples
from corrflow.runtime import Flowgraph

DATA = recordings()
GROUPS = {"tuning": separation.TUNING, "held out": separation.HELD_OUT}


# Each method gives the unmixing matrix, with a row for each source.
def ours(x):
    return ICA()(x, outputs=["unmixing"])


def trimming_spikes(x):
    with mock.patch("corrflow.blocks.learning.ica.with_spikes", lambda _, core, __: core):
        return ours(x)


def fast_ica(x):
    from sklearn.decomposition import FastICA

    return FastICA(random_state=0).fit(x).components_


def picard(x, **settings):
    from picard import picard

    whitening, rotation, _ = picard(x.T, random_state=0, max_iter=200, tol=1e-5, **settings)
    return rotation @ whitening


METHODS = {
    "corrflow": ("corrflow", ours),
    "Trimming the spikes too": ("corrflow", trimming_spikes),
    "FastICA": ("sklearn", fast_ica),
    "Picard-O": ("picard", picard),
    "Picard": ("picard", lambda x: picard(x, ortho=False, extended=False)),
}


def row(name, cases):
    """A case is the channels to learn from, and a function that scores their unmixing matrix."""
    cells = [
        f"{np.mean([score(method(x)) for x, score in cases]):.1f}"
        if importlib.util.find_spec(module)
        else "not installed"
        for module, method in METHODS.values()
    ]
    return [name, *cells]


def fetal_case(number, together):
    channels, beats = separation.abdomen(DATA, number)
    x = separation.band_passed(channels)
    train = x if together is None else separation.with_impulses(x, number, together)
    return train, lambda unmixing: separation.best_source_f1(x @ unmixing.T, beats)


def daisy_case():
    x = cancelling.pregnancy(DATA)
    beats = cancelling.daisy_beats(x)
    return x, lambda unmixing: max(cancelling.child_over_mother(y, beats) for y in unmixing @ x.T)


def blink_case():
    """The source that follows FPz best is taken out."""
    eeg = np.load(DATA / "eeg/eeglab-sample.npz")["x"].astype(float)
    x = HighPass(cutoff=1, zero_phase=True)(eeg, rate=128)

    def score(unmixing):
        sources = x @ unmixing.T
        blinks = abs(np.corrcoef(x[:, 0], sources.T)[0, 1:]).argmax()
        cleaned = x - np.outer(sources[:, blinks], np.linalg.inv(unmixing)[:, blinks])
        return separation.blink_size(cleaned, eeg)

    return (x, score), separation.blink_size(x, eeg)


def cauchy_case(seed):
    random = np.random.default_rng(seed)
    truth = random.standard_cauchy((2000, 10))
    x = truth @ random.normal(size=(10, 10))
    return x, lambda unmixing: sir_db(x @ unmixing.T, truth)


def methods():
    kinds = {"clean": None, "impulses in all leads": True, "impulses in single leads": False}
    rows = [
        row(f"Fetal F1, {kind}, {group}", [fetal_case(number, together) for number in numbers])
        for kind, together in kinds.items()
        for group, numbers in GROUPS.items()
    ]
    blinks, size = blink_case()
    rows += [
        row("DaISy, the child's beat over the mother's, dB", [daisy_case()]),
        row(f"What is left of a blink of {size:.0f} µV, in µV", [blinks]),
        row("Ten Cauchy sources, SIR in dB", [cauchy_case(seed) for seed in range(100, 110)]),
    ]
    table(["Measure", *METHODS], rows)


def example_f1(number, **settings):
    path = DATA / f"fetal/a{number:02d}"
    settings |= {"recording": f"{path}.hea", "annotations": f"{path}.fqrs"}
    with tempfile.TemporaryDirectory() as folder:
        run = Flowgraph.load(examples()["fetal-ecg"]).prepare(settings, out=folder)
        return 100 * run.execute(figures=False)["report/score.f1"]


def example():
    print("""
The whole of `fetal-ecg`, which chooses its source without the truth, has this F1:""")
    rows = []
    for group, numbers in GROUPS.items():
        scores = [example_f1(number) for number in numbers]
        without = [example_f1(number, **{"separate.bypass": True}) for number in numbers]
        each = ", ".join(f"{score:.0f}" for score in scores)
        rows.append([group.capitalize(), f"{np.mean(scores):.1f}", each, f"{np.mean(without):.1f}"])
    table(["Records", "Mean", "Each", "Mean without `ICA`"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("""
## Separation

[`ICA`](cancelling.md#separating-and-cleaning) on twelve abdominal recordings of the
PhysioNet/CinC Challenge 2013, at 250 Hz and from 8 to 45 Hz. The fetal F1 is that of the peaks
of the best source, in percent within 50 ms. Records a01, a05, … a21 chose the constants, with
DaISy and generated sources; a03, a07, … a23 are held out. Impulses of 20 times the rms strike
1% of the samples that a method learns from, and its matrix is scored on the clean leads. The
blinks are in EEGLAB's sample, above 1 Hz.""")
    methods()
    example()
