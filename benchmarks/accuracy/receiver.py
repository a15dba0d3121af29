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
DRAWS, AUDIO_BLANKERS = 4, (2, 2.5, 3.5)
LINKS = [
    ("qpsk", 18, 0.01, "one sample"),
    ("qpsk", 18, 0.05, "one sample"),
    ("16qam", 25, 0.01, "one sample"),
    ("qpsk", 18, 0.01, "low-passed"),
    ("qpsk", 18, 0.01, "between samples"),
    ("16qam", 25, 0.01, "between samples"),
]
MISSING = "not installed"


def receive(audio, name, **settings):
    symbol_rate, centre = radio.SATELLITES[name]
    receiver = Receiver(symbol_rate=symbol_rate, centre=centre, constellation="bpsk", **settings)
    return receiver(audio, rate=48_000)


def frames(audio, name, **settings):
    return AX25Deframer()(receive(audio, name, **settings).symbols).frames["length"]


def held(clean, name):
    """How many stretches between two flags of one burst are long enough to be frames."""
    found, count = receive(clean, name), 0
    for signs in np.split(found.symbols.real > 0, found.packets["first_symbol"][1:]):
        line = signs[1:] == signs[:-1]
        bits = (line[17:] ^ line[5:-12] ^ line[:-17]).tobytes()
        count += sum(len(part) >= 136 for part in bits.split(b"\0\1\1\1\1\1\1\0")[1:-1])
    return count


def with_impulses(clean, share, band, seed):
    random, level = np.random.default_rng(seed), np.quantile(local_rms(clean), 0.97)
    struck = random.standard_normal(len(clean)) * (random.random(len(clean)) < share * band)
    if band < 1:
        struck = np.convolve(struck, signal.firwin(int(10 / band) * 2 + 1, band), "same") / band
    return clean + 10 * level * struck


def gr_satellites(draws, name, true_lengths, factors):
    """Its frames in all the draws, behind the best of some blankers."""
    counts = np.zeros(len(factors), int)
    for audio in draws:
        limit = local_rms(audio)
        for index, factor in enumerate(factors):
            blanked = np.where(abs(audio) > factor * limit, 0, audio) if factor else audio
            if (lengths := gnuradio_link.satellite_frames(blanked, SATELLITE_NAMES[name])) is None:
                return MISSING
            counts[index] += np.isin(lengths, true_lengths).sum()
    return counts.max()


def satellites(data):
    rows = []
    for name, band in AUDIO_BANDS.items():
        clean = soundfile.read(data / f"radio/{name}.wav")[0]
        true_lengths, most = frames(clean, name), held(clean, name)
        cases = {"None": [clean]}
        for share, width in (0.01, 1), (0.05, 1), (0.2, 1), (0.01, band):
            label = f"{share:.0%}" + ", low-passed" * (width < 1)
            cases[label] = [with_impulses(clean, share, width, SEED + k) for k in range(DRAWS)]
        for label, draws in cases.items():
            ours = [
                sum(np.isin(frames(x, name, robust=robust), true_lengths).sum() for x in draws)
                for robust in (True, False)
            ]
            factors = AUDIO_BLANKERS if len(draws) > 1 else (None, *AUDIO_BLANKERS)
            rival = gr_satellites(draws, name, true_lengths, factors)
            rows.append([name, label, most * len(draws), *ours, rival])
    columns = ["Frames sent", "`Receiver`", "With `robust` off", "gr-satellites, best blanker"]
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
    "AX.25 frames with a right checksum, in Daniel Estévez's satellite recordings, summed over "
    f"{DRAWS} draws of impulses that were held out. The receiver was developed on `picsat_9k6`, "
    "and its decimation on `pwsat2`; `fmn1` showed only that a burst may start on a ramp. "
    "Impulses are ten times the signal's rms, on a share of the samples, or of the independent "
    "samples in the audio's band. The blanker is the best, for each row, of 2, 2.5 and 3.5 times "
    "the local rms, or none on the clean recording. gr-satellites' counts vary from run to run."
    "\n\nThe frames sent are the stretches between two flags of a burst, whatever their checksum. "
    "The first burst of `fmn1` also has the end of a frame, whose start went out before the "
    "transmitter was on. A frame counts only if it has the length of a true one, as noise passes "
    "a checksum of 16 bits now and then."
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
