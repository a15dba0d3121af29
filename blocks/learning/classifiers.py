"""Classifiers to follow feature extraction."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np

from corrflow.runtime import (
    AnyShape,
    Auto,
    BlockError,
    In,
    Inlet,
    Integer,
    Out,
    Outlet,
    Param,
    Real,
    kernel,
    state,
)

from ..common.feature_rows import project
from ..common.training import (
    FRAME,
    Trained,
    Values,
    classes_of,
    flat,
    over_tiles,
    training_record,
    width,
)
from ..maths.kernel_sums import Samples, log_sums
from ..maths.scales import silverman
from ..maths.subsampling import some_of
from .features import labelled_example

_TRIED_SIZES = 2.0 ** np.arange(-2.5, 1.1, 0.5)
"""Times Silverman's."""
_HELD_OUT = 300


class Classifier(Trained, example_inputs=labelled_example):
    classes: Values = state(learned=True)
    centre: Values = state(learned=True)
    frame: ClassVar[int] = 0

    def setup(
        self,
        x: Inlet,
        labels: Inlet | None,
        train: Inlet | None,
        decisions: Outlet,
        margin: Outlet | None,
    ) -> None:
        self.arrange(x, train, labels=labels)
        self.expect(x)
        width(x)
        x.frame = 0 if x.whole else self.frame
        for outlet in filter(None, (decisions, margin)):
            outlet.shape, outlet.axes, outlet.unit = (), (), ""

    def begin(self, x: Values, labels: Values | None, train: Values | None) -> None:
        if labels is None:
            channels = math.prod(x.shape[1:])
            self.require_model(classes=("classes",), centre=(channels,), **self.shapes(channels))
            return
        samples = flat(training_record(x, train, 2, labels))
        self.classes, members = classes_of(labels)
        if (samples[0] == samples[-1]).all() and (samples == samples[0]).all():
            raise BlockError("cannot learn from an input that is constant.")
        self.learn(samples, members)

    def shapes(self, channels: int) -> dict[str, Any]:
        """Of the subclass's own learned arrays."""
        raise NotImplementedError

    def learn(self, samples: Values, members: Values) -> None:
        raise NotImplementedError

    def evidence(self, x: Values) -> Values:
        """A column for each class; higher is likelier."""
        raise NotImplementedError

    def work(
        self,
        x: In[AnyShape[Real]],
        labels: In[AnyShape[Real]] | None,
        train: In[AnyShape[Real]] | None,
        decisions: Out[Integer],
        margin: Out[Real] | None,
    ) -> None:
        evidence = np.ascontiguousarray(self.evidence(x.reshape(len(x), len(self.centre))))
        leads = np.empty(len(x))
        _decide(evidence, self.classes, decisions, leads)
        if margin is not None:
            margin[:] = leads


@kernel(inline=False)
def _decide(evidence: Values, classes: Values, decisions: Values, leads: Values) -> None:
    for n in range(len(evidence)):
        best, first, second = 0, -math.inf, -math.inf
        for member in range(len(classes)):
            best = member if evidence[n, member] > first else best
            second, first = (
                max(second, min(first, evidence[n, member])),
                max(first, evidence[n, member]),
            )
        decisions[n], leads[n] = classes[best], first - second


class TemplateClassifier(Classifier):
    """Choose the class whose mean is nearest: the baseline of the Parzen classifier.

    `margin` is how much larger the squared distance to the next class is.

    >>> TemplateClassifier()([1, 8], labels=[5, 5, 7, 7], train=[0, 2, 9, 11])
    array([5, 7])
    """

    templates: Values = state(learned=True)

    def shapes(self, channels: int) -> dict[str, Any]:
        return {"templates": (channels, "classes")}

    def learn(self, samples: Values, members: Values) -> None:
        def sums(first: int, stop: int) -> Values:
            return np.asarray(np.equal(members[first:stop], numbers) * 1.0 @ samples[first:stop])

        numbers, cost = np.arange(len(self.classes))[:, None], samples.shape[1] + len(self.classes)
        means = over_tiles(sums, len(samples), 4096, cost, self.context.progress)
        means /= np.bincount(members)[:, None]
        self.centre = means.mean(axis=0)
        self.templates = (means - self.centre).T

    def evidence(self, x: Values) -> Values:
        evidence: Values = np.empty((len(x), len(self.classes)))
        offsets = -np.square(self.templates).sum(axis=0)
        project(x, self.centre, 2 * self.templates, evidence, self.context.progress, offsets)
        return evidence


class ParzenClassifier(Classifier, baseline=TemplateClassifier):
    """Choose the likeliest class, by the Parzen densities of labelled samples.

        decision = argmax over c of Σ k(x − xᵢ), over the samples of class c

    `margin` is the log of the likelihood ratio to the next class, with the classes' shares as
    priors. The automatic window follows each channel's robust scale. Beyond about ten channels
    Parzen densities are poor, so extract features first.

    >>> ParzenClassifier(kernel_size=1)([0, 9], labels=[1, 1, 2, 2], train=[-1, 1, -8, 8])
    array([1, 2])
    """

    kernel_size: Annotated[
        float | Auto,
        Param(
            "Width σ of the Parzen window, in the unit of x; `auto` picks it on held-out samples",
            gt=0,
        ),
    ] = "auto"

    frame = FRAME  # the sums for one channel depend on all the points at hand
    unit: Values = state(learned=True)
    samples: Values = state(learned=True)
    members: Values = state(learned=True)
    size: float = state(0.0, learned=True)

    def shapes(self, channels: int) -> dict[str, Any]:
        return {"unit": (channels,), "samples": ("samples", channels), "members": ("samples",)}

    def learn(self, samples: Values, members: Values) -> None:
        self.centre, self.unit = self.centres_and_units(samples)
        if self.kernel_size != "auto":
            self.unit = np.where(self.unit < 1e308, self.kernel_size, self.unit)
        self.samples, self.members = self.scaled(samples), members
        self.size = self.best_size() if self.kernel_size == "auto" else 1.0

    def scaled(self, samples: Values) -> Values:
        return np.asarray(((samples - self.centre) / self.unit).clip(-1e100, 1e100))

    def best_size(self) -> float:
        """The one with the least Brier score."""
        held = np.zeros(len(self.members), bool)
        held[some_of(len(held), min(len(held) // 3, _HELD_OUT) or 1)] = True
        held[np.unique(self.members, return_index=True)[1]] = False  # each class keeps a sample
        if held.sum() < 10:
            return silverman(self.samples)
        sizes, losses = silverman(self.samples) * _TRIED_SIZES, []
        truth = np.eye(len(self.classes))[:, self.members[held]]
        for size in sizes:
            logs = self.log_joint(self.samples[held], size, ~held)
            odds = np.exp(logs - logs.max(axis=0))
            losses.append(np.square(odds / odds.sum(axis=0) - truth).sum())
        # Of sizes that do about as well, the widest gives the smoothest boundary.
        return float(sizes[np.array(losses) <= min(losses) + 0.5][-1])

    def log_joint(self, points: Values, size: float, used: Values | bool = True) -> Values:
        groups = [self.samples[used & (self.members == c)] for c in range(len(self.classes))]
        return np.array(
            [
                log_sums(points, Samples(group), size, self.context.progress) + math.log(len(group))
                for group in groups
            ]
        )

    def evidence(self, x: Values) -> Values:
        return self.log_joint(self.scaled(x), self.size).T

    def report(self) -> dict[str, Any]:
        if not self.size:
            return {}
        return {"kernel_size": (self.size * self.unit[self.unit < 1e308]).squeeze().tolist()}
