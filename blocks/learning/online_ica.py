"""Independent component analysis of a stream."""

from typing import Annotated

import numpy as np

from corrflow.runtime import (
    BlockError,
    In,
    Inlet,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    state,
)

from ..common.feature_rows import project
from ..common.training import Values, require_samples, width
from .rotations import rough_rotation
from .separator import MOST_STEPS, SAMPLES_PER_SOURCE, Separator, unit_rows
from .steadiness import DRIFT_WARNING, is_drift


class OnlineICA(Separator):
    """Separate a stream of mixtures, and follow a mixing that changes.

    After each `hop`, the criterion of `ICA` takes one more Newton step over the latest `memory`
    samples, from the present solution, so sources keep their order and sign. It looks ahead by one
    hop. Through silence it holds what it has learned.

    >>> sources = np.random.default_rng(0).uniform(-1, 1, (20_000, 2))
    >>> found = OnlineICA()(sources @ [[1, 0.5], [0.3, 1]])
    >>> abs(np.corrcoef(found[-5000:].T, sources[-5000:].T)[:2, 2:]).max(axis=1).round(1)
    array([1., 1.])
    """

    memory: Annotated[
        int,
        Param(
            "Number of recent samples to learn from; more is more exact, but slower to follow",
            unit="samples",
            ge=64,
            le=2**20,
        ),
    ] = 8192
    hop: Annotated[
        int, Param("Distance from one update to the next", unit="samples", ge=16, le=2**20)
    ] = 1024

    recent: Values = state()
    refusal: str = state("")
    """Why the latest update was left out."""

    def setup(self, x: Inlet, sources: Outlet) -> None:
        self.shape_sources(x, sources)
        if self.memory < (least := SAMPLES_PER_SOURCE * self.count):
            raise BlockError(f"must be at least {least} for so many sources.", parameter="memory")
        x.frame, self.recent = self.hop, np.empty((0, width(x)))

    def begin(self, x: Values) -> None:
        if self.load_from:
            self.require_unmixing(x.shape[1])
        else:
            self.centre, self.unmixing = np.zeros(x.shape[1]), np.zeros((x.shape[1], self.count))

    def work(self, x: In[Vector[Real]], sources: Out[Vector[Real]]) -> None:
        if (x != x[0]).any() or not self.size:
            self.recent = np.concatenate([self.recent, x])[-self.memory :]
            self.update()
        project(x, self.centre, self.unmixing, sources, self.context.progress)

    def update(self) -> None:
        try:
            require_samples(len(self.recent), SAMPLES_PER_SOURCE * self.count)
            found = self.whiten(self.recent)
        except BlockError as error:
            self.refusal = str(error)
            # After a whole memory of signal, this is no longer the end of a silence.
            is_live = np.ptp(self.recent[: self.memory // 2], axis=0).any()
            if not self.size and len(self.recent) == self.memory and is_live:
                raise
            return
        white = found.white.astype(np.float32)
        if self.size:
            present = unit_rows(np.linalg.lstsq(found.matrix, self.unmixing)[0].T)
            rows = self.improve(white, present, 1)
        else:
            rows = self.improve(white, rough_rotation(white, self.context.progress), MOST_STEPS)
        self.centre, self.unmixing = found.centre, found.matrix @ rows.T

    def finish(self) -> None:
        if self.refusal and not self.size:
            raise BlockError(self.refusal)
        if self.size and is_drift(self.recent, self.unmixing):
            self.context.warn(DRIFT_WARNING)
