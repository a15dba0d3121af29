"""What the two blocks for independent component analysis share."""

from typing import Annotated, Any, Literal

import numpy as np

from corrflow.runtime import (
    Auto,
    Axis,
    BlockError,
    Inlet,
    Outlet,
    Param,
    state,
)

from ..common.training import Model, Values, width
from .rotations import separate
from .whitening import MAX_RANK, Whitening, whitening

SAMPLES_PER_SOURCE = 10
MOST_STEPS = 100


def _mixtures(length: int) -> dict[str, Values]:
    return {"x": np.random.default_rng(0).laplace(size=(length // 2, 2)) @ [[1, 2], [-1, 1]]}


class Separator(Model, example_inputs=_mixtures):
    """The parameters, the model, and the steps of whitening and of separating."""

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

    def window_size(self, samples: int) -> float:
        rule = 0.25 if self.criterion == "mrmi_sig" else 1.06 * samples**-0.2
        return float(rule if self.kernel_size == "auto" else self.kernel_size)

    def improve(
        self, white: Values, start: Values, steps: int, peaked: Values | None = None
    ) -> Values:
        """Return the matrix for the white channels, after at most so many Newton steps."""
        self.size = self.window_size(white.shape[1])
        if self.criterion == "mrmi_sig":  # neighbours in time would be too alike
            white = white[:, np.random.default_rng(0).permutation(white.shape[1])]
        progress = self.context.progress
        return separate(white, start, self.criterion, self.size, steps, progress, peaked)

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size} if self.size else {}


def unit_rows(matrix: Values) -> Values:
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    return np.asarray(matrix / np.where(norms > 0, norms, 1))
