"""How well the detectors find pulses, and keep their false-alarm rate. Nothing here is timed."""

import sys
from pathlib import Path

import soundfile
from harness import recordings

from corrflow.blocks import Blanker, Clipper, CorrentropyMatchedFilter, MatchedFilter

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference import detection_trials as trials

CASES = ("gaussian", 0.8), ("mixture", 0.3), ("stable", 1.5)
DETECTORS = {
    "Linear": (MatchedFilter, {}),
    "Clip at 1σ, then linear": (MatchedFilter, {"front": Clipper(factor=1)}),
    "Blank at 3σ, then linear": (MatchedFilter, {"front": Blanker(factor=3)}),
    "Correntropy": (CorrentropyMatchedFilter, {}),
}


def print_row(name, values, digits):
    print(f"| {name} |", " | ".join(f"{value:.{digits}f}" for value in values), "|", flush=True)


if __name__ == "__main__":
    for name, (detector, front) in DETECTORS.items():
        found = [trials.detection_probability(detector, *case, **front) for case in CASES]
        if data := recordings():
            found += [trials.best_ecg_f1(data, detector, cauchy, **front) for cauchy in (0, 0.2)]
        print_row(name, found, 3)
    print()
    kinds = "gaussian", "mixture", "stable", "complex", "coloured"
    for name, template in (
        ("±1, 20", trials.CODE),
        ("±1, 7", trials.BARKER),
        ("Chirp, 41", trials.CHIRP),
    ):
        ratios = [
            trials.false_alarm_ratio(CorrentropyMatchedFilter, k, template, 1e-4, range(3))
            for k in kinds
        ]
        if data:
            dishes = soundfile.read(data / "noise/dishes.wav", dtype="float32")[0]
            for chance in 1e-3, 1e-4, 1e-5:
                block = CorrentropyMatchedFilter(template=template, false_alarm=chance, min_gap=0)
                ratios.append(len(block(dishes, rate=1).detections) / (chance * len(dishes)))
        print_row(name, ratios, 2)
