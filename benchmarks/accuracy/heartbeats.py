"""The tracker of `ecg-beats` beside wfdb's xqrs, SleepECG and NeuroKit2, each at its defaults."""

import warnings

import neurokit2
import numpy as np
import sleepecg
import wfdb.processing
from harness import recordings, table
from pages import versions
from reference import heartbeats as hb
from scipy import ndimage

from corrflow.blocks import PulseTracker

DATA = recordings()
RECORDS = sorted(hb.TUNING + hb.HELD_OUT)
NOISY = 118, 119, 101, 115, 230


def xqrs(ecg):
    return wfdb.processing.xqrs_detect(ecg.x, ecg.rate, verbose=False) / ecg.rate


def sleep_ecg(ecg):
    return sleepecg.detect_heartbeats(ecg.x, ecg.rate) / ecg.rate


def neurokit(ecg):
    peaks = neurokit2.ecg_peaks(neurokit2.ecg_clean(ecg.x, ecg.rate), ecg.rate)[1]
    return np.array(peaks["ECG_R_Peaks"]) / ecg.rate


def behind_median(detector):
    return lambda ecg: detector(ecg._replace(x=ndimage.median_filter(ecg.x, 5)))


def linear(ecg):
    return hb.tracked(ecg, PulseTracker)


RIVALS = {"xqrs": xqrs, "SleepECG": sleep_ecg, "NeuroKit2": neurokit}
DETECTORS = {"corrflow": hb.tracked, **RIVALS}


def cell(counted):
    return f"{hb.f1(counted):.2f} ({counted[1:].sum():,})"


def compare(cases, detectors):
    rows = (
        [name, *(cell(hb.total(ecgs, detector)) for detector in detectors.values())]
        for name, ecgs in cases.items()
    )
    table(["Case", *detectors], rows)


def whole_records():
    ecgs = {number: hb.record(DATA, number) for number in RECORDS}
    found = {name: {n: run(ecg) for n, ecg in ecgs.items()} for name, run in DETECTORS.items()}

    def scores(numbers):
        return [cell(sum(hb.counts(f[n], ecgs[n].beats) for n in numbers)) for f in found.values()]

    offsets = [
        np.concatenate([1000 * abs(hb.timing_errors(f[n], ecgs[n].beats)) for n in RECORDS])
        for f in found.values()
    ]
    table(
        ["First channel", *DETECTORS],
        [
            [f"{len(hb.TUNING)} tuning records", *scores(hb.TUNING)],
            [f"{len(hb.HELD_OUT)} held-out records", *scores(hb.HELD_OUT)],
            [f"All {len(RECORDS)}", *scores(RECORDS)],
            ["Record 207 alone, whose flutter has no beat labels", *scores([207])],
            ["Timing error, mean, ms", *(f"{offset.mean():.1f}" for offset in offsets)],
            ["Within 10 ms, %", *(f"{100 * (offset <= 10).mean():.1f}" for offset in offsets)],
        ],
    )


def in_motion(number, decibels, channel=0):
    noise = hb.motion_noise(DATA)
    noise = noise if channel is None else noise[:, channel]
    return hb.with_motion(hb.record(DATA, number, channel), noise, decibels)


def motion():
    print("""
Real electrode motion, from the MIT-BIH Noise Stress Test Database, is added for two minutes in
every four. Record 118 and this noise were used in tuning.""")
    cases = {f"{n}, {db} dB": [in_motion(n, db)] for n in NOISY[:2] for db in (12, 6, 0)}
    cases |= {f"101, 115, 230, {db} dB": [in_motion(n, db) for n in NOISY[2:]] for db in (12, 6, 0)}
    compare(cases, DETECTORS)


def impulses(excerpts):
    print("""
The rest uses the first five minutes of each held-out record. With Cauchy noise of these scales, the
rivals get a median of five samples ahead of them, which the last column lacks.""")
    detectors = {"corrflow": hb.tracked, "Without its repair": linear}
    detectors |= {"A median in its place": behind_median(linear)}
    detectors |= {f"Median, {name}": behind_median(rival) for name, rival in RIVALS.items()}
    cases = {
        f"{scale} mV": [hb.with_impulses(ecg, scale, seed) for seed, ecg in enumerate(excerpts)]
        for scale in (0.02, 0.05, 0.1, 0.2)
    }
    compare(cases, detectors | {"xqrs": xqrs})


def other_signals(excerpts):
    changes = {
        "As they are": lambda ecg: ecg,
        **{f"At {r} Hz": lambda ecg, r=r: hb.resampled(ecg, r) for r in (128, 250, 500, 1000)},
        "Inverted, in volts, 1 V off": lambda ecg: ecg._replace(x=1 - ecg.x / 1000),
        "Gain steps of up to 10 times": hb.with_gain_steps,
        "0.5 mV of hum at 50 Hz": lambda ecg: hb.with_hum(ecg, 50, 0.5),
        "Their typical beat at 30 a minute": lambda ecg: hb.at_heart_rate(ecg, 30),
        "At 180 a minute": lambda ecg: hb.at_heart_rate(ecg, 180),
        "At 220 a minute": lambda ecg: hb.at_heart_rate(ecg, 220),
    }
    cases = {name: [change(ecg) for ecg in excerpts] for name, change in changes.items()}
    print("\nThe same excerpts, changed in other ways:")
    cases["Strips of 10 s"] = [e.cut(s, s + 10) for e in excerpts for s in range(0, 300, 30)]
    compare(cases, DETECTORS)


def no_beats(excerpts):
    print("""
These are counts of invented beats: inside pauses of 3, 10 and 60 s in each excerpt, and in half an
hour of noise alone.""")

    def invented(detector, ecg):
        gap = np.diff(ecg.beats).argmax()
        found = detector(ecg)
        return ((found > ecg.beats[gap] + 0.15) & (found < ecg.beats[gap + 1] - 0.15)).sum()

    rows = []
    for kind in hb.PAUSES:
        paused = [hb.with_pause(e.cut(0, 150), kind, s) for e in excerpts for s in (3, 10, 60)]
        counted = (sum(invented(run, ecg) for ecg in paused) for run in DETECTORS.values())
        rows.append([f"Pause: {kind}", *counted])
    alone = hb.noises(1800) | {"Electrode motion": hb.motion_noise(DATA)[:, 0].copy()}
    for kind, x in alone.items():
        rows.append([kind, *(len(run(hb.ECG(x, []))) for run in DETECTORS.values())])
    table(["No beats in", *DETECTORS], rows)


def leads():
    print("\nBoth leads together help most where one is poor.")
    clean = [hb.record(DATA, number, None) for number in RECORDS]
    cases = {
        f"All {len(RECORDS)} records": clean,
        "Motion in both leads, 6 dB": [in_motion(number, 6, None) for number in NOISY],
        "Motion in the first, 0 dB": [
            ecg._replace(x=np.c_[in_motion(number, 0).x, ecg.x[:, 1]])
            for number, ecg in zip(RECORDS, clean, strict=True)
            if number in NOISY
        ],
    }
    columns = {"First lead": 0, "Second lead": 1, "Both": slice(None)}
    compare(
        cases,
        {n: lambda e, c=c: hb.tracked(e._replace(x=e.x[:, c])) for n, c in columns.items()},
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"""
## Heartbeats

The tracker of [`ecg-beats`](heartbeats.md) on {len(RECORDS)} records of the MIT-BIH Arrhythmia
Database, scored against their annotations. Each cell is F1 in percent within 150 ms, and in
brackets the missed and false beats. These records, and spoilt copies of them, chose the constants:
{", ".join(map(str, hb.TUNING))}.
Rivals: {versions("wfdb", "sleepecg", "neurokit2")}.""")
    whole_records()
    motion()
    leads()
    excerpts = [hb.record(DATA, number).cut(0, 300) for number in hb.HELD_OUT]
    impulses(excerpts)
    other_signals(excerpts)
    no_beats(excerpts)
