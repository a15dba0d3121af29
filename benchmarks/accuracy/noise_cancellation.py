"""`NoiseCanceller` beside the joint adaptive filters and padasip's RLS."""

import importlib.util
import math
import warnings

import numpy as np
from harness import recordings, table
from reference import cancelling, heartbeats
from reference.adaptive import windows_of
from reference.cancelling import Noisy, coloured, with_mains, with_noise

from corrflow.blocks import MCCRLSFilter, NLMSFilter, NoiseCanceller

DATA = recordings()
RECORDS = 101, 115, 230
"""Of MIT-BIH. Record 100 chose the constants."""


class Unweighted(NoiseCanceller):
    kernel_width = math.inf


def padasip_rls(references, primary, length, forgetting):
    """It gets a constant among its inputs for the baseline, which is then given back."""
    import padasip

    rows = np.hstack([windows_of(x, length) for x in (references - references.mean(axis=0)).T])
    rows = np.c_[rows, np.ones(len(rows))]
    peer = padasip.filters.FilterRLS(rows.shape[1], forgetting, w="zeros")
    return primary - (peer.run(primary, rows)[2] * rows)[:, :-1].sum(axis=1)


def cells(references, primary, score, length=16):
    """Each filter gets the best of its settings for this very recording."""

    def best(errors):
        return np.nanmax([-np.inf, *map(score, errors)])

    def joint(cls, name, values):
        filters = (cls(length=length, joint=True, **{name: value}) for value in values)
        return best(block(references, primary).error for block in filters)

    return [
        score(NoiseCanceller()(references, primary).error),
        score(Unweighted()(references, primary).error),
        joint(MCCRLSFilter, "forgetting", [0.995, 0.999, 0.9999]),
        joint(NLMSFilter, "step_size", [0.003, 0.02, 0.1, 0.5]),
        best(padasip_rls(references, primary, length, each) for each in (0.995, 0.9999))
        if importlib.util.find_spec("padasip")
        else math.nan,
    ]


COLUMNS = ["corrflow", "Without its weights", "`MCCRLSFilter`", "`NLMSFilter`", "padasip RLS"]


def means(name, rows):
    return [name, *("not installed" if np.isnan(v) else f"{v:.1f}" for v in np.mean(rows, axis=0))]


def pregnancy():
    print("""
On the DaISy recording of a pregnant woman (KU Leuven), the three thoracic channels cancel her
beats in each abdominal one. A cell is the child's mean beat over the mother's in the second
half, peak to peak, in dB. The beats are model-labelled, and this recording had a part in
choosing the constants.""")
    channels = cancelling.pregnancy(DATA)
    beats = cancelling.daisy_beats(channels)

    def score(y):
        return cancelling.child_over_mother(y, beats, len(y) // 2)

    found = [[score(y), *cells(channels[:, 5:], y, score)] for y in channels[:, :5].T]
    rows = [means("The first channel", found[:1]), means("Mean of the other four", found[1:])]
    table(["Abdomen", "As recorded", *COLUMNS], rows)


def with_impulses(case, seed):
    random = np.random.default_rng(seed)
    impulses = (
        30 * random.standard_normal(len(case.wanted)) * (random.random(len(case.wanted)) < 0.02)
    )
    return Noisy(case.references, case.primary + impulses, case.wanted + impulses)


def with_sensor_noise(case, seed):
    noise = np.random.default_rng(seed).standard_normal(case.references.shape)
    return case._replace(references=case.references + 0.1 * case.references.std() * noise)


def added_noise():
    print("""
Here noise is added to 30 s of MIT-BIH records 101, 115 and 230, and to three sentences of CMU
ARCTIC. A cell is the noise's power over what is left of it in the second half, in dB. Noise
other than mains passes through random filters, and is three times as large as the signal.""")
    ecgs = {record: cancelling.ecg(DATA, record, 30) for record in RECORDS}
    motion = heartbeats.motion_noise(DATA)
    kinds = {
        "Mains, with a sine as the reference": lambda y, seed: with_mains(y),
        "Mains 0.05 Hz off that sine": lambda y, seed: with_mains(y, 0.05),
        "Coloured noise": lambda y, seed: with_noise(y, coloured(seed, len(y)), seed),
        "Three coloured references": lambda y, seed: with_noise(y, coloured(seed, len(y), 3), seed),
        "Real electrode motion, two references": lambda y, seed: with_noise(
            y, motion[100 * seed :], seed
        ),
        "Coloured, with a coupling that changes": lambda y, seed: with_noise(
            y, coloured(seed, len(y)), seed, change=True
        ),
        "Coloured, with 2% of impulses in the signal": lambda y, seed: with_impulses(
            with_noise(y, coloured(seed, len(y)), seed), seed + 1
        ),
        "Coloured, with sensor noise at −20 dB": lambda y, seed: with_sensor_noise(
            with_noise(y, coloured(seed, len(y)), seed), seed + 1
        ),
    }

    def scores(case, length=16):
        return cells(*case[:2], lambda y: cancelling.noise_reduction(case, y), length)

    rows = [
        means(name, [scores(make(y, n)) for n, y in ecgs.items()]) for name, make in kinds.items()
    ]
    dishes = cancelling.sound(DATA, "noise/dishes.wav")[100_000:]
    sentences = [
        cancelling.sound(DATA, p)[:24_000] for p in sorted(DATA.glob("speech/cmu*.wav"))[1:]
    ]
    found = [scores(with_noise(y, dishes, n, 40), 40) for n, y in enumerate(sentences)]
    table(["Noise", *COLUMNS], [*rows, means("Speech under real clatter, 40 taps", found)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("""
## Noise cancellation

The `NoiseCanceller` of [`noise-cancellation`](cancelling.md#noise-with-a-reference) at its
defaults. It looks ahead, which the recursive filters cannot. They take all the references
together, with enough taps, and each gets the best of several steps or forgetting factors for
each recording.
On a sine, padasip's RLS overflows unless its memory is long.""")
    pregnancy()
    added_noise()
