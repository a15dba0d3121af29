"""Has the installed corrflow save models and flowgraphs in a folder, with the results it gives."""

import csv
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from corrflow import blocks
from corrflow.runtime import Flowgraph, sweep

RATE = 8000.0
SMALL_KERNEL_FILTER = {"budget": 8, "length": 2, "warm_up": 50, "criterion": "mcc"}
SMALL_NETWORK = {"stages": 1, "hidden": [], "length": 2}

# A block for each set of learned fields: its settings, and the kind of data that it learns from.
MODELS = {
    "CMAEqualizer": ({}, "symbols"),
    "CSClustering": ({"clusters": 3}, "vectors"),
    "CorrentropyMACE": ({}, "images"),
    "CorrentropyRegression": ({}, "record"),
    "CorrentropyTemporalPCA": ({"lags": 9}, "signal"),
    "CorrentropyWienerFilter": ({"length": 3}, "record"),
    "EntropyNeuron": ({}, "vectors"),
    "ICA": ({}, "vectors"),
    "KAPFilter": (SMALL_KERNEL_FILTER, "vector system"),
    "KLMSFilter": (SMALL_KERNEL_FILTER | {"criterion": "mee"}, "vector system"),
    "KLMSPredictor": ({"budget": 8}, "signal"),
    "KRLSFilter": (SMALL_KERNEL_FILTER, "vector system"),
    "KRLSTFilter": (SMALL_KERNEL_FILTER, "vector system"),
    "LinearPredictor": ({"order": 4, "forecast_length": 5}, "signal"),
    "MACE": ({}, "images"),
    "MCCNetwork": (SMALL_NETWORK, "record"),
    "MCCRLSFilter": ({"length": 4}, "system"),
    "MEEEqualizer": ({"constellation": "qpsk"}, "known symbols"),
    "MEEFilter": ({"length": 4}, "system"),
    "MSENetwork": (SMALL_NETWORK, "record"),
    "OnlineMEENetwork": ({"length": 2}, "system"),
    "ParzenClassifier": ({}, "classes"),
    "QMIFeatures": ({"starts": 1}, "classes"),
    "QMINetwork": ({"starts": 1, "hidden": [1]}, "record"),
    "RBFNetwork": ({"length": 3, "hidden": 9}, "record"),
    "RandomFeatureFilter": (SMALL_KERNEL_FILTER, "vector system"),
    "SVMClassifier": ({}, "classes"),
    "SlidingKRLSFilter": (SMALL_KERNEL_FILTER, "vector system"),
    "TemplateClassifier": ({}, "classes"),
    "TemporalPCA": ({"lags": 9}, "signal"),
}


def generated_data():
    """For each kind of data, the inputs to learn from and those to try the saved model on."""
    random = np.random.default_rng(1)
    x = np.sin(0.3 * np.arange(640)) + 0.3 * random.standard_t(4, 640)
    desired = np.tanh(x) + 0.2 * np.roll(x, 1) + 0.01 * random.normal(size=640)
    labels = np.arange(640) % 3
    vectors = 3 * np.eye(3)[labels] + random.laplace(size=(640, 3)) / 2
    symbols = np.exp(0.5j * np.pi * (random.integers(4, size=640) + 0.5))
    received = np.convolve(symbols, [1, 0.3j, -0.1])[:640]
    images = random.uniform(size=(8, 9)) + random.normal(size=(5, 8, 9)) / 9
    early, late = slice(600), slice(600, None)
    return {
        "signal": ({"x": x[early]}, {"x": x[late]}),
        "record": ({"x": x[:200], "desired": desired[:200]}, {"x": x[late]}),
        "system": tuple({"x": x[part], "desired": desired[part]} for part in (early, late)),
        "vector system": tuple({"x": vectors[p], "desired": desired[p]} for p in (early, late)),
        "vectors": ({"x": vectors[:60]}, {"x": vectors[late]}),
        "classes": ({"x": vectors[:60], "labels": labels[:60]}, {"x": vectors[late]}),
        "symbols": ({"x": received[early]}, {"x": received[late]}),
        "known symbols": ({"x": received[early], "known": symbols[:400]}, {"x": received[late]}),
        "images": ({"x": images[:0], "train": images[:3]}, {"x": images[3:]}),
    }


def store_models(folder):
    folder.mkdir(exist_ok=True)
    data, arrays = generated_data(), {}
    for name, (settings, kind) in MODELS.items():
        cls, path = getattr(blocks, name), folder / f"{name}.npz"
        training, trial = data[kind]
        cls(**settings, save_to=path)(**training, rate=RATE)
        outputs = cls(**settings, load_from=path)(**trial, rate=RATE)
        by_port = outputs._asdict() if isinstance(outputs, tuple) else {"only": outputs}
        arrays |= {f"{name}/in/{port}": values for port, values in trial.items()}
        arrays |= {f"{name}/out/{port}": values for port, values in by_port.items()}
    np.savez_compressed(folder / "results.npz", **arrays)
    lines = [f'  "{name}": {json.dumps(settings)}' for name, (settings, _) in MODELS.items()]
    (folder / "settings.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def store_flowgraphs(folder):
    """The folder's flowgraphs are saved anew, and get the data files that they name."""
    np.save(folder / "taps.npy", [0.5, 0.3, -0.1])
    rows = "".join(f"{n / 100},{n % 7},{n * n % 11}\n" for n in range(200))
    (folder / "recording.csv").write_text("time,left,right\n" + rows)
    for path in folder.glob("*.yaml"):
        Flowgraph.load(path).save(path)
    runs = [
        {"file": "features.yaml", "settings": {}},
        {"file": "features.yaml", "settings": {"recording": "recording.csv", "smooth": False}},
        {"file": "features.yaml", "settings": {"size": 2, "far/late.samples": 1}},
        {"file": "model.yaml", "settings": {}},
    ]
    with tempfile.TemporaryDirectory() as out:
        for run in runs:
            settings = dict(run["settings"])
            if "recording" in settings:
                settings["recording"] = folder / settings["recording"]
            result = Flowgraph.load(folder / run["file"]).run(settings, out=out, seed=3)
            run["score"] = result.results["score"]
            run["written"] = Path(out, "output.csv").read_text()
        sweep(Flowgraph.load(folder / "features.yaml"), out=Path(out, "sweep"), workers=1)
        with Path(out, "sweep", "results.csv").open() as file:
            swept = [[row["level"], row["trial"], row["score.mse"]] for row in csv.DictReader(file)]
    results = {"runs": runs, "sweep": [[float(cell) for cell in row] for row in swept]}
    (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    store_models(Path(sys.argv[1]).absolute() / "models")
    store_flowgraphs(Path(sys.argv[1]).absolute() / "flowgraphs")
