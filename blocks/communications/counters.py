"""Error rates, with confidence intervals that allow for errors that come in bursts."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Array, Auto, Block, BlockError, In, Inlet, Number, Param, state

from .constellations import Decider, Name, decider_for, points_of, recognise

FRAME = 4096
"""Symbols are counted in frames of this many. The first also settles the alignment."""
GROUP = 128
"""Errors further apart than about this many symbols are taken as independent."""


def counted_example(length: int) -> dict[str, NDArray[Any]]:
    """Return noisy 16-QAM symbols and the true ones, for the conformance check."""
    random = np.random.default_rng(0)
    truth = random.choice(points_of("16qam"), length)
    return {"decisions": truth + 0.1 * random.standard_t(3, length), "truth": truth}


class _ErrorCounter(Block, example_inputs=counted_example):
    """Compares decisions with the truth. A subclass says what counts as an error."""

    constellation: Annotated[
        Name | Auto | Array,
        Param("The constellation's name or its points; `auto` recognises it in the truth"),
    ] = "auto"
    skip: Annotated[
        int, Param("Number of symbols to leave out at the start", unit="symbols", ge=0, le=2**53)
    ] = 0
    tail: Annotated[
        int,
        Param(
            "Number of symbols to leave out at the end, as they are still in the channel",
            unit="symbols",
            ge=0,
            le=2**20,
        ),
    ] = 0
    align: Annotated[
        int,
        Param(
            "Longest delay to search for, with the rotation, after a blind equalizer",
            unit="symbols",
            ge=0,
            le=FRAME,
        ),
    ] = 0
    confidence: Annotated[float, Param("Confidence level of the reported interval", gt=0, lt=1)] = (
        0.95
    )

    decide: Decider = state()
    delay: int = state(0)
    turn: Any = state(1)
    """The rotation that `align` found, as a factor on the decisions."""
    trials: int = state(0)
    errors: int = state(0)
    squares: int = state(0)
    """The sum over groups of their errors squared."""

    def setup(self, decisions: Inlet, truth: Inlet) -> None:
        for inlet in decisions, truth:
            inlet.skip, inlet.frame, inlet.batch = self.skip, FRAME, True
            inlet.lookahead, inlet.pad = max(self.tail, self.align), None

    def work(self, decisions: In[Number], truth: In[Number]) -> None:
        count = len(truth) - max(self.tail, self.align)
        if self.position == 0:
            is_auto = isinstance(self.constellation, str) and self.constellation == "auto"
            first = slice(FRAME + len(truth) - count)
            self.decide = decider_for(recognise(truth[first]) if is_auto else self.constellation)
            if self.align:
                self.find_alignment(decisions[first], truth[first])
        if (sent := self.decide.labels_if_held(truth)) is None:
            raise BlockError("does not hold all the symbols of 'truth'.", parameter="constellation")
        found = decisions[max(self.delay, 0) :][:count]
        labels = self.decide(found * self.turn if self.align else found)
        wrong, trials = self.compare(labels, sent[max(-self.delay, 0) :][:count])
        groups = np.add.reduceat(wrong, np.arange(0, count, GROUP), dtype=int)
        self.trials += trials * count
        self.errors += int(groups.sum())
        self.squares += int(groups @ groups)

    def find_alignment(self, decisions: NDArray[Any], truth: NDArray[Any]) -> None:
        """Find the delay, and the symmetry of the constellation, that match best."""
        points = self.decide.points
        decided = points[self.decide(decisions)]
        matches = np.correlate(np.pad(decided, self.align), truth - truth.mean())
        best = int(abs(matches).argmax())
        turns = points / points[abs(points).argmax()]
        symmetries = turns[[self.decide.holds(points * turn) for turn in turns]]
        symmetries = symmetries[abs(symmetries) > 0.5]  # a point at 0 is no rotation
        self.delay = best - self.align
        self.turn = symmetries[(symmetries * matches[best]).real.argmax()]

    def compare(self, found: NDArray[Any], sent: NDArray[Any]) -> tuple[NDArray[Any], int]:
        """Return the number of errors in each symbol, and the most that one can have."""
        raise NotImplementedError

    def finish(self) -> None:
        if not self.trials and (self.skip or self.tail or self.align):
            raise BlockError("has no symbols left to count. Lower skip, tail or align.")

    def interval(self) -> dict[str, Any]:
        """Return Clopper and Pearson's interval, widened for errors that come in bursts.

        The counts are divided by the factor by which the bursts raise their variance.
        """
        from scipy.special import betaincinv  # slow to import

        rate, groups = self.errors / self.trials, -(-self.position // GROUP)
        inflation = 1.0
        if groups > 1 and 0 < rate < 1:
            variance = (self.squares - self.errors**2 / groups) * groups / (groups - 1)
            inflation = max(variance / (self.errors * (1 - rate)), 1.0)
        wrong, right = self.errors / inflation, (self.trials - self.errors) / inflation
        risk = (1 - self.confidence) / 2
        return {
            "low": float(betaincinv(wrong, right + 1, risk)) if wrong else 0.0,
            "high": float(betaincinv(wrong + 1, right, 1 - risk)) if right else 1.0,
        }

    def results(self, unit: str) -> dict[str, Any]:
        if not self.trials:
            return {}
        counts = {f"{unit}s": self.trials, "errors": self.errors}
        rates = {f"{unit}_error_rate": self.errors / self.trials} | self.interval()
        return counts | rates | ({"delay": self.delay} if self.align else {})


class SymbolErrorCounter(
    _ErrorCounter, score="lowest symbol_error_rate", examples=[{}, {"skip": 10, "align": 3}]
):
    """The share of symbols that are decided wrongly, between the limits `low` and `high`.

    `decisions` may be soft symbols too. One impulse costs several symbols, so the interval is
    Clopper and Pearson's, widened by the variance that is measured between groups of 128.

    >>> SymbolErrorCounter()([1, 1, -0.8, 1], [1, -1, -1, 1])["symbol_error_rate"]
    0.25
    """

    def compare(self, found: NDArray[Any], sent: NDArray[Any]) -> tuple[NDArray[Any], int]:
        return found != sent, 1

    def report(self) -> dict[str, Any]:
        return self.results("symbol")


class BitErrorCounter(_ErrorCounter, score="lowest bit_error_rate"):
    """The share of bits that are wrong, from symbols; otherwise as `SymbolErrorCounter`.

    Named constellations have Gray labels. In a list of points, a point's index is its bits.
    """

    def compare(self, found: NDArray[Any], sent: NDArray[Any]) -> tuple[NDArray[Any], int]:
        if len(self.decide.points).bit_count() > 1:
            raise BlockError(
                f"has {len(self.decide.points)} points, which is no whole number of bits.",
                parameter="constellation",
            )
        return np.bitwise_count(found ^ sent), len(self.decide.points).bit_length() - 1

    def report(self) -> dict[str, Any]:
        return self.results("bit")
