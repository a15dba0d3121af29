"""The repetition rate of bearing faults, beside the textbook envelope spectrum."""

import numpy as np
from harness import recordings, table
from reference import bearings

from corrflow.blocks import RepetitionRate

TRIALS = 200
METHODS = {
    "`RepetitionRate`": lambda x, rate: RepetitionRate()(x, rate=rate).get("frequency"),
    "`robust: false`": lambda x, rate: RepetitionRate(robust=False)(x, rate=rate).get("frequency"),
    "Envelope spectrum": bearings.envelope_spectrum,
    "From 2.5 to 5.5 kHz": lambda x, rate: bearings.envelope_spectrum(x, rate, (2500, 5500)),
    "In the band of highest kurtosis": lambda x, rate: bearings.envelope_spectrum(
        x, rate, bearings.most_impulsive_band(x, rate)
    ),
}


def is_right(found, fault):
    return abs(found / fault - 1) < 0.02 if found and fault else found == fault


def shown(found, fault):
    text = f"{found:.1f}" if found else "none"
    return text if is_right(found, fault) else f"**{text}**"


def tally(cases):
    """For each method, its right and its wrong rates. The other verdicts are "none"."""
    for method in METHODS.values():
        verdicts = [(method(x, rate), fault) for x, rate, fault in cases]
        right = sum(is_right(*verdict) for verdict in verdicts)
        yield f"{right} / {sum(found is not None for found, _ in verdicts) - right}"


def whole_records(channels):
    rows = []
    for (name, channel), (x, rate, fault) in channels.items():
        report = RepetitionRate()(x, rate=rate)
        extras = [
            f"{report[key]:,.0f}" if key in report else "" for key in ("significance", "strikes")
        ]
        found = [shown(method(x, rate), fault) for method in METHODS.values()]
        rows.append([f"{name} {channel}", shown(fault, fault), found[0], *extras, *found[1:]])
    ours, *others = METHODS
    table(["Record", "Fault, Hz", ours, "Significance", "Strikes", *others], rows)


def harder_cases(channels):
    random = np.random.default_rng(0)
    held_out = [case for (_, channel), case in channels.items() if channel != "DE" and case[2]]

    def with_impulses(share):
        return [
            (x + x.std() * bearings.impulses(random, len(x), share), rate, fault)
            for x, rate, fault in held_out * 5
        ]

    def generated(snr_db):
        made = (bearings.bearing(random, 48_000, snr_db, inner=n % 2) for n in range(40))
        return [(x, bearings.RATE, fault) for x, fault, _ in made]

    def regular(snr_db):
        made = (bearings.regular_knocks(random, 48_000, snr_db) for _ in range(40))
        return [(x, bearings.RATE, rate) for x, rate in made]

    cases = {
        "FE and BA, pieces of 1 s": [
            (piece, rate, fault)
            for x, rate, fault in held_out
            for piece in x[: 10 * rate].reshape(10, -1)
        ],
        "FE and BA, 0.1% impulses": with_impulses(0.001),
        "FE and BA, 1% impulses": with_impulses(0.01),
        "FE and BA, 5% impulses": with_impulses(0.05),
        **{f"Generated, 4 s at {snr_db} dB": generated(snr_db) for snr_db in (0, -6, -12)},
        **{f"Exactly periodic, 4 s at {snr_db} dB": regular(snr_db) for snr_db in (0, -6, -12)},
    }
    table(["Input", "Cases", *METHODS], [[name, len(c), *tally(c)] for name, c in cases.items()])


def false_alarms():
    random, rows = np.random.default_rng(1), []
    for name, make in bearings.STEADY.items():
        reports = (RepetitionRate(false_alarm=0.1)(make(random, 24_000)) for _ in range(TRIALS))
        significance = np.array([report.get("significance", 0) for report in reports])
        rows.append([name.capitalize(), np.sum(significance > 0), np.sum(significance >= 3)])
    table(["Signal", "At `false_alarm: 0.1`", "At 0.001, the default"], rows)


def main():
    print("\n## Repeating transients\n")
    channels = {
        (name, channel): (x, rate, fault)
        for name in bearings.RECORDS
        for channel, x, rate, fault in bearings.recorded(recordings() / "bearings", name)
    }
    print(
        "Bearings of Case Western Reserve University, measured at the drive end (DE), the fan end "
        "(FE) and the base (BA). The constants were chosen on the DE channels and on generated "
        "signals. The rivals take the envelope spectrum's highest line from 5 to 500 Hz, and "
        "cannot say that there is none; the fixed band is where these bearings ring. "
        "Rates over 2% from the fault's are bold.\n"
    )
    whole_records(channels)
    print(
        '\nRight / wrong rates; the other cases are "none". Impulses are single Cauchy samples, '
        "typically ten times the rms. Half of the generated faults are on an inner race. "
        "The exactly periodic knocks come 10 to 150 times a second.\n"
    )
    harder_cases(channels)
    print(f"\nFalse verdicts in {TRIALS} generated signals of 24,000 samples:\n")
    false_alarms()


main()
