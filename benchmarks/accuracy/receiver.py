"""`Receiver` on satellite recordings and generated links, beside gr-satellites and GNU Radio."""

import itertools
import warnings

import numpy as np
import soundfile
from harness import recordings, table
from peers import gnuradio_link
from reference import radio
from reference.links import POINTS
from scipy import ndimage, optimize, signal

from corrflow.blocks import AX25Deframer, Receiver, TheoreticalErrorRate

SATELLITE_NAMES = {"picsat_9k6": "PicSat", "pwsat2": "PW-Sat2", "fmn1": "FMN-1"}
AUDIO_BANDS = {"picsat_9k6": 0.8, "pwsat2": 0.125, "fmn1": 0.8}
"""The share of the band that each receiver's audio fills."""
SEED, COUNT, PREAMBLE, UNSCORED = 100, 100_000, 256, 20_000
BLANKERS = 1.8, 2.2, 3
LINKS = [
    ("qpsk", 18, 0.01, "one sample"),
    ("qpsk", 18, 0.05, "one sample"),
    ("16qam", 25, 0.01, "one sample"),
    ("qpsk", 18, 0.01, "low-passed"),
    ("qpsk", 18, 0.01, "between samples"),
    ("16qam", 25, 0.01, "between samples"),
]
MISSING = "not installed"


def frames(audio, name, **settings):
    symbol_rate, centre = radio.SATELLITES[name]
    receiver = Receiver(symbol_rate=symbol_rate, centre=centre, constellation="bpsk", **settings)
    return len(AX25Deframer()(receiver(audio, rate=48_000).symbols).frames)


def satellites(data):
    rows = []
    for name, satellite in SATELLITE_NAMES.items():
        clean, band = soundfile.read(data / f"radio/{name}.wav")[0], AUDIO_BANDS[name]
        cases = {"None": (0, 1), "1%": (0.01, 1), "5%": (0.05, 1), "1%, low-passed": (0.01, band)}
        for label, (share, width) in cases.items():
            random, level = np.random.default_rng(SEED), np.quantile(local_rms(clean), 0.97)
            struck = random.standard_normal(len(clean)) * (
                random.random(len(clean)) < share * width
            )
            if width < 1:
                struck = (
                    np.convolve(struck, signal.firwin(int(10 / width) * 2 + 1, width), "same")
                    / width
                )
            audio = clean + 10 * level * struck
            limit = local_rms(audio)
            guarded = [np.where(abs(audio) > factor * limit, 0, audio) for factor in (2, 2.5, 3.5)]
            theirs = [gnuradio_link.satellite_frames(x, satellite) for x in (audio, *guarded)]
            rival = [MISSING] * 2 if None in theirs else [theirs[0], max(theirs[1:])]
            rows.append(
                [name, label, frames(audio, name), frames(audio, name, robust=False), *rival]
            )
    columns = ["`Receiver`", "With `robust` off", "gr-satellites", "Behind its best blanker"]
    table(["Recording", "Impulses added", *columns], rows)


def local_rms(audio):
    return ndimage.median_filter(abs(audio), 1001) / 0.6745


def ours(x, sent, name, ratio=2, known=PREAMBLE, **settings):
    preamble = sent[:known] if known else None
    receiver = Receiver(symbol_rate=1, constellation=name, preamble=preamble, **settings)
    return radio.bit_error_rate(receiver(x, rate=ratio).symbols, sent[:-100], name)


def gnuradio(x, sent, name):
    """Its best of 12 settings, once its loops have settled."""
    if not gnuradio_link.has_gnuradio():
        return MISSING
    rates = []
    for blanker, step, loop in itertools.product(BLANKERS, (3e-4, 1e-3), (0.02, 0.05)):
        symbols = gnuradio_link.receive(x, POINTS[name], 2, blanker, step, loop)[0]
        rates.append(radio.bit_error_rate(symbols, sent[:-100], name, UNSCORED))
    return f"{min(rates):.1e}"


def compare(label, x, sent, name):
    blanked = (np.where(abs(x) > level, 0, x) for level in BLANKERS)
    rates = [
        ours(x, sent, name),
        ours(x, sent, name, known=0),
        ours(x, sent, name, robust=False),
        min(ours(y, sent, name, robust=False) for y in blanked),
    ]
    return [label, *(f"{rate:.1e}" if rate else "0" for rate in rates), gnuradio(x, sent, name)]


def links():
    rows = []
    for name, es_n0, share, kind in LINKS:
        x, sent = radio.link(name, es_n0, SEED, COUNT, share, kind)
        rows.append(compare(f"{name}, {es_n0} dB, {share:.0%}, {kind}", x, sent, name))
    for name, es_n0, share, kind in [LINKS[0], *LINKS[2:4]] * gnuradio_link.has_gnuradio():
        random, echoes = np.random.default_rng(SEED), np.array([1, 0, 0.3j, -0.15])
        sent = random.choice(POINTS[name], COUNT)
        x = gnuradio_link.send(np.pad(sent, (1500, 100)), 2, es_n0, echoes / np.linalg.norm(echoes))
        x += radio.impulses(random, len(x), share, kind)
        rows.append(
            compare(f"From GNU Radio: {name}, {es_n0} dB, {share:.0%}, {kind}", x, sent, name)
        )
    columns = ["`Receiver`", "Blind", "`robust` off", "That behind its best blanker", "GNU Radio"]
    table(["Link", *columns], rows)


def loss(rate, name, es_n0):
    """By how many dB less an ideal receiver would make as many errors."""

    def excess(decibels):
        ideal = TheoreticalErrorRate(constellation=name, es_n0=decibels)([1])
        return ideal["bit_error_rate"] - rate

    return f"{es_n0 - optimize.brentq(excess, -30, es_n0 + 3):.2f}"


def without_impulses():
    rows = []
    for name, es_n0 in ("bpsk", 2), ("bpsk", 6), ("qpsk", 6), ("qpsk", 10), ("16qam", 16):
        x, sent = radio.link(name, es_n0, SEED, 2 * COUNT, share=0, paths=radio.FLAT)
        rates = (ours(x, sent, name, robust=robust) for robust in (True, False))
        rows.append([f"{name}, {es_n0} dB", *(loss(rate, name, es_n0) for rate in rates)])
    table(["Link", "`Receiver`", "With `robust` off"], rows)


warnings.simplefilter("ignore")  # without its robustness the receiver loses its lock
print("\n## Receiver\n")
print(
    "AX.25 frames with a right checksum, in Daniel Estévez's satellite recordings. The receiver "
    "was developed on `picsat_9k6`; the other two were held out, but for one fault in "
    "the blanker that `pwsat2` showed under 5% impulses. Impulses are ten times the "
    "signal's rms, on a share of the samples, or of the independent samples in the audio's band. "
    "The blanker is the best, for each row, of 2, 2.5 and 3.5 times the local rms. "
    "gr-satellites' counts vary by one or two from run to run."
)
satellites(recordings())
print(
    f"\nBit error rates in {COUNT:,} symbols of a generated link, with a seed that was held out: "
    "two samples a symbol, three paths, a carrier offset of 1%, a clock offset of 300 ppm, a late "
    f"start, {PREAMBLE} known symbols, and impulses of ten times the rms. GNU Radio's chain is a "
    "blanker, a matched filter, Gardner's symbol sync, a CMA equalizer and a Costas or "
    "decision-directed loop, at the best of 12 settings for each row. Its first "
    f"{UNSCORED:,} symbols do not count; all of the receiver's do."
)
links()
print("\nThe loss against theory in dB, with the same offsets on a flat channel without impulses.")
without_impulses()
