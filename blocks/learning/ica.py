"""Independent component analysis by minimum mutual information."""

from typing import Annotated, Any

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

from ..common.channels import channel_index
from ..common.feature_rows import project
from ..common.training import Trained, Values, flat, training_record, width
from ..maths.blas import row_products
from ..maths.subsampling import some_of
from .rotations import count_gaussian, rough_rotation
from .separator import MOST_STEPS, SAMPLES_PER_SOURCE, Separator, unit_rows
from .spikes import along_sources, with_spikes
from .steadiness import DRIFT_WARNING, is_drift, loud_part
from .whitening import Whitening, whitening

# A source's mean magnitude over its rms is 0.80 if it is Gaussian, and 0.71 if it is Laplacian.
_SPARSE, _PEAKED = 0.62, 0.81
_PIECE = 2**13  # samples whose sources are held at a time to measure their variance


class ICA(Separator, Trained):
    """Separate instantaneous mixtures of independent sources, and take unwanted ones out.

    With the channels whitened, their mutual information is Σ H(yₖ) less a constant. Newton steps
    make it least (after Hild, Erdogmus and Príncipe, 2001). Impulses are left out of the fit, but
    not the spikes of a sparse source, which come again and again along its direction. A
    stretch in which all sources are quiet is left out too, where it would hide flat densities.

    Each source has unit variance over the record that it was learned from. The one that adds most
    to the channels comes first, and each is positive in the channel where it is strongest.
    `cleaned` is `x` without the sources in `remove` and those that follow a `reference` channel.
    With c the channels' centre, sources = `unmixing` · (x − c) and x ≈ c + `mixing` · sources.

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

    remove: Annotated[
        tuple[int, ...], Param("Sources to take out of `cleaned`, by their number from 0")
    ] = ()
    reference: Annotated[
        tuple[int | str, ...],
        Param(
            "Channels of `x`, by name or by index from 0, whose sources to take out of `cleaned`"
        ),
    ] = ()
    min_correlation: Annotated[
        float, Param("A source follows a `reference` if their correlation reaches this", gt=0, le=1)
    ] = 0.5

    patterns: Values = state(learned=True, optional=True)
    """The mixing matrix: what each source adds to each channel."""
    correlations: Values = state(learned=True, optional=True)
    """Of each channel with each source, without the impulses."""
    reference_indices: list[int] = state()
    removed: list[int] = state()

    def setup(
        self,
        x: Inlet,
        train: Inlet | None,
        sources: Outlet,
        cleaned: Outlet | None,
        mixing: Outlet | None,
        unmixing: Outlet | None,
    ) -> None:
        self.arrange(x, train)
        self.shape_sources(x, sources)
        if not all(0 <= source < self.count for source in self.remove):
            raise BlockError(f"must be from 0 to {self.count - 1}.", parameter="remove")
        self.reference_indices = [channel_index(x, each, "reference") for each in self.reference]
        if mixing:
            mixing.length, mixing.shape, mixing.axes = width(x), sources.shape, sources.axes
        if unmixing:
            unmixing.length, unmixing.unit = self.count, ""
        for matrix in filter(None, [mixing, unmixing]):
            matrix.per_step, matrix.rate = 0, None

    def begin(self, x: Values, train: Values | None) -> None:
        if self.load_from:
            self.require_unmixing(x.shape[1])
            if self.patterns is None:  # the model's sources have equal variances
                self.patterns = np.linalg.pinv(self.unmixing).T
                self.correlations = unit_rows(self.patterns)
            self.require_model(patterns=self.unmixing.shape, correlations=self.unmixing.shape)
        else:
            self.learn(training_record(x, train, self.count + 1))
        strongest = abs(self.correlations[self.reference_indices]).max(axis=0, initial=0)
        following = np.flatnonzero(strongest >= self.min_correlation).tolist()
        self.removed = sorted({*self.remove, *following})
        if self.reference and not following:
            self.context.warn(
                f"found no source that follows the reference: source {strongest.argmax()} is the "
                f"nearest, at {strongest.max():.2f}. Lower min_correlation, or name it in remove."
            )

    def learn(self, record: Values) -> None:
        samples = flat(_drawn(record, self.max_samples))
        found, rows = self.fit(samples, self.whiten(samples))
        if len(loud := loud_part(samples, found.matrix @ rows.T)) < len(samples):
            # A level that all sources share makes them dependent, which hides the flat ones.
            core = whitening(loud, self.count, self.context.progress)
            if core.rank == self.count:
                refound, refitted = self.fit(loud, core)
                if _mean_magnitudes(refitted, refound.white).max() > _PEAKED:
                    samples, found, rows = loud, refound, refitted
        if len(samples) < (enough := SAMPLES_PER_SOURCE * self.count):
            self.context.warn(f"may not separate {len(samples)} samples; give it {enough} or more.")
        elif (count := count_gaussian(found.white, rows)) > 1:
            self.context.warn(
                f"{count} sources are so nearly Gaussian that they may still be mixed."
            )
        elif is_drift(samples, found.matrix @ rows.T):
            self.context.warn(DRIFT_WARNING)
        self.centre = found.centre
        self.arrange_sources(found, rows, samples.T.compress(found.inliers, axis=1))
        self.scale_sources(record)

    def fit(self, samples: Values, core: Whitening) -> tuple[Whitening, Values]:
        """Return the whitening with the sources' spikes in it, and the matrix that follows it."""
        found = with_spikes(samples, core, self.context.progress)
        outliers = samples.compress(~found.inliers, axis=0) - found.centre
        return found, self.best_rows(found, outliers @ found.matrix)

    def best_rows(self, found: Whitening, outliers: Values) -> Values:
        """Return the matrix that separates the white channels. The outliers are whitened too."""
        white = found.white.astype(np.float32)
        rows = rough_rotation(white, self.context.progress)
        if self.criterion != "shannon" or _mean_magnitudes(rows, white).min() > _SPARSE:
            rows = self.improve(white, rows, MOST_STEPS)
        magnitudes = _mean_magnitudes(rows, white)
        if self.criterion != "shannon" or magnitudes.min() > _SPARSE:
            return rows
        rows = self.improve(white, rows, MOST_STEPS, magnitudes < _PEAKED)
        # The largest spikes have no like to vouch for them, yet they tell the most.
        magnitudes = _mean_magnitudes(rows, white)
        lone = outliers[along_sources(outliers @ rows.T, magnitudes < _SPARSE)]
        white = np.hstack([white, lone.T], dtype=np.float32)
        return self.improve(white, rows, MOST_STEPS, magnitudes < _PEAKED)

    def arrange_sources(self, found: Whitening, rows: Values, inliers: Values) -> None:
        """Set the matrices, with the sources in order and signed. `inliers` has a row a channel."""
        inliers -= found.centre[:, None]
        peaks = np.maximum(abs(inliers).max(axis=1), np.finfo(float).tiny)
        inliers /= peaks[:, None]  # so that no square overflows
        covariances = row_products(inliers, found.white) / inliers.shape[1]
        patterns = peaks[:, None] * covariances @ np.linalg.inv(rows)
        order = np.argsort(-np.linalg.norm(patterns / peaks.max(), axis=0), kind="stable")
        signs = np.sign(patterns[abs(patterns).argmax(axis=0), np.arange(self.count)])
        rows = (rows * signs[:, None])[order]
        self.patterns, self.unmixing = (patterns * signs)[:, order], found.matrix @ rows.T
        spreads = np.sqrt(np.einsum("cn,cn->c", inliers, inliers) / inliers.shape[1])
        self.correlations = covariances @ rows.T / np.where(spreads > 0, spreads, 1)[:, None]

    def scale_sources(self, record: Values) -> None:
        """Give each source unit variance over the whole record."""
        sums, squares = np.zeros((2, self.count))
        for first in range(0, len(record), _PIECE):
            self.context.progress(first / len(record))
            channels = record[first : first + _PIECE].T
            sources = self.unmixing.T @ np.subtract(channels, self.centre[:, None], order="C")
            sums += sources.sum(axis=1)
            squares += np.einsum("sn,sn->s", sources, sources)
        if not np.isfinite(squares).all():
            raise BlockError("has a sample over 1e150 times the others. Take such marks out first.")
        spreads = np.sqrt(squares / len(record) - np.square(sums / len(record)))
        self.unmixing, self.patterns = self.unmixing / spreads, self.patterns * spreads

    def work(
        self,
        x: In[Vector[Real]],
        train: In[Vector[Real]] | None,
        sources: Out[Vector[Real]],
        cleaned: Out[Vector[Real]] | None,
        mixing: Out[Vector[Real]] | None,
        unmixing: Out[Vector[Real]] | None,
    ) -> None:
        project(x, self.centre, self.unmixing, sources, self.context.progress)
        if cleaned is not None:
            cleaned[:] = x
            for source in self.removed:
                cleaned -= sources[:, source, None] * self.patterns[:, source]

    def finish(self, mixing: Values | None, unmixing: Values | None) -> None:
        if mixing is not None:
            mixing[:] = self.patterns
        if unmixing is not None:
            unmixing[:] = self.unmixing.T

    def report(self) -> dict[str, Any]:
        if self.removed is None:
            return {}
        removed = {"removed": self.removed} if self.remove or self.reference else {}
        matrices = {"mixing": self.patterns.tolist(), "unmixing": self.unmixing.T.tolist()}
        return super().report() | removed | matrices


def _drawn(record: Values, most: int) -> Values:
    return record if len(record) <= most else record.take(some_of(len(record), most), axis=0)


def _mean_magnitudes(rows: Values, white: Values) -> Values:
    return np.asarray(abs(rows.astype(np.float32) @ white).mean(axis=1))
