import numpy as np
from sklearn.metrics import roc_auc_score

from corrflow import blocks

from . import RATE, job


@job(blocks.ErrorScore)
def _(block, estimate, truth):
    def energies():
        error = estimate - truth
        return np.vdot(error, error), np.vdot(truth, truth)

    return {"NumPy": energies}


@job(blocks.LevelScore)
def _(block, x):
    return {"NumPy": lambda: (x.mean(), x @ x / len(x))}


@job(blocks.ROCScore)
def _(block, score, truth):
    def by_ranks():
        true, false = np.sort(score[truth]), np.sort(score[~truth])
        return (
            (false.searchsorted(true) + false.searchsorted(true, "right")).mean() / len(false) / 2
        )

    return {"scikit-learn": lambda: roc_auc_score(truth, score), "NumPy": by_ranks}


@job(blocks.DetectionScore)
def _(block, detections, truth):
    def hits():
        """A detection may count twice here, which is simpler."""
        found, true = detections["time"], truth["time"]
        return np.sum(found.searchsorted(true - 2 / RATE) < found.searchsorted(true + 2 / RATE))

    return {"NumPy": hits}


@job(blocks.AtomScore)
def _(block, atoms, truth):
    def keys(events):
        return events["start"] << 20 | events["atom"]

    return {"NumPy": lambda: np.isin(keys(truth), keys(atoms)).mean()}
