"""Independent component analysis by minimum mutual information."""

from typing import Annotated, Any, Literal

import numpy as np

from corrflow.runtime import (
    Auto,
    Axis,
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
from ..common.training import Model, Trained, Values, flat, require_samples, training_record, width
from ..maths.subsampling import some_of
from .rotations import count_gaussian, rough_rotation, separate
from .whitening import MAX_RANK, Whitening, whitening

_SAMPLES_PER_SOURCE = 10
_MOST_STEPS = 100


def _mixtures(length: int) -> dict[str, Values]:
    return {"x": np.random.default_rng(0).laplace(size=(length // 2, 2)) @ [[1, 2], [-1, 1]]}


class _Separator(Model, example_inputs=_mixtures):
    criterion: Annotated[
        Literal["shannon", "mrmi", "mrmi_sig"],
        Param(
            "Entropy to minimise: Shannon's, Rényi's quadratic one, or that from successive samples"
        ),
    ] = "shannon"
    components: Annotated[
        int | None,
        Param("Number of sources to find; empty for one for each channel", ge=2, le=MAX_RANK),
    ] = None
    kernel_size: Annotated[
        float | Auto,
        Param("Width σ of the Parzen window, as a share of the sources' rms", ge=0.01, le=10),
    ] = "auto"

    centre: Values = state(learned=True)
    unmixing: Values = state(learned=True)
    """sources = (x − centre) @ unmixing"""
    size: float = state(0.0, learned=True)
    count: int = state(0)

    def shape_sources(self, x: Inlet, sources: Outlet) -> None:
        count = self.components or width(x)
        if width(x) < max(count, 2):
            raise BlockError(f"needs at least {max(count, 2)} channels, but gets {width(x)}.")
        if count > MAX_RANK:
            raise BlockError(f"must be at most {MAX_RANK}.", parameter="components")
        self.expect(x, "components")
        self.count = count
        sources.shape, sources.unit = (count,), ""
        sources.axes = (Axis("channel", [f"source {n}" for n in range(count)]),)

    def require_unmixing(self, channels: int) -> None:
        self.require_model(centre=(channels,), unmixing=(channels, self.count))

    def whiten(self, samples: Values) -> Whitening:
        count = self.count
        require_samples(len(samples), _SAMPLES_PER_SOURCE * count)
        known = (self.centre, self.unmixing) if self.size else None
        found = whitening(samples, count, self.context.progress, known=known)
        if found.rank < count:
            constant = np.flatnonzero(np.ptp(samples, axis=0) == 0)
            cause = (
                f"channel {constant[0]} is constant"
                if len(constant)
                else "some channels are combinations of others"
            )
            raise BlockError(
                f"cannot find {count} sources: {cause}, so the rank is {found.rank}. "
                "Leave such channels out, or lower `components`."
            )
        return found

    def learn(self, found: Whitening, start: Values | None = None) -> Values:
        """The matrix for the white channels: from scratch, or one step on from a start."""
        white = found.white.astype(np.float32)
        progress = self.context.progress
        start, steps = (
            (rough_rotation(white, progress), _MOST_STEPS) if start is None else (start, 1)
        )
        rule = 0.25 if self.criterion == "mrmi_sig" else 1.06 * white.shape[1] ** -0.2
        self.size = rule if self.kernel_size == "auto" else self.kernel_size
        if self.criterion == "mrmi_sig":  # neighbours in time would be too alike
            white = white[:, np.random.default_rng(0).permutation(white.shape[1])]
        best = separate(white, start, self.criterion, self.size, steps, progress)
        self.centre, self.unmixing = found.centre, found.matrix @ best.T
        return best

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size} if self.size else {}


class ICA(_Separator, Trained):
    """Separate instantaneous mixtures of independent sources.

    With the channels whitened, their mutual information is Σ H(yₖ) less a constant. Newton steps
    make it least (after Hild, Erdogmus and Príncipe, 2001). Outliers are left out of the fit.
    Sources come with unit variance, in no particular order or sign.

    The paper's Rényi entropy (`mrmi`, `mrmi_sig`) is a poor guide to flat densities, so Shannon's
    is the default. No criterion separates two Gaussian sources, or mixtures with echoes.

    >>> truth = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    >>> found = ICA()(truth @ [[1, 2], [1, 1]])
    >>> abs(np.corrcoef(found.T, truth.T)[:2, 2:]).max(axis=1).round(2)
    array([1., 1.])
    """

    max_samples: Annotated[
        int,
        Param(
            "Most samples to learn from; they are drawn from all over a longer record",
            ge=100,
            le=2**22,
        ),
    ] = 50_000

    def setup(self, x: Inlet, train: Inlet | None, sources: Outlet) -> None:
        self.arrange(x, train)
        self.shape_sources(x, sources)

    def begin(self, x: Values, train: Values | None) -> None:
        if self.load_from:
            self.require_unmixing(x.shape[1])
            return
        record = training_record(x, train, 0)
        found = self.whiten(flat(record[some_of(len(record), self.max_samples)]))
        if (count := count_gaussian(found.white, self.learn(found))) > 1:
            self.context.warn(
                f"{count} sources are so nearly Gaussian that they may still be mixed."
            )

    def work(
        self, x: In[Vector[Real]], train: In[Vector[Real]] | None, sources: Out[Vector[Real]]
    ) -> None:
        project(x, self.centre, self.unmixing, sources, self.context.progress)


class OnlineICA(_Separator):
    """Separate a stream of mixtures, and follow a mixing that changes.

    After each `hop`, the criterion of `ICA` takes one more Newton step over the latest `memory`
    samples, from the present solution, so sources keep their order and sign. It looks ahead by one
    hop. Through silence it holds what it has learned.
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
        if self.memory < (least := _SAMPLES_PER_SOURCE * self.count):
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
            found = self.whiten(self.recent)
        except BlockError as error:
            self.refusal = str(error)
            # After a whole memory of signal, this is no longer the end of a silence.
            is_live = np.ptp(self.recent[: self.memory // 2], axis=0).any()
            if not self.size and len(self.recent) == self.memory and is_live:
                raise
            return
        present = np.linalg.lstsq(found.matrix, self.unmixing)[0].T
        self.learn(
            found, present / np.linalg.norm(present, axis=1, keepdims=True) if self.size else None
        )

    def finish(self) -> None:
        if self.refusal and not self.size:
            raise BlockError(self.refusal)
