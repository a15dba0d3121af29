"""Classifiers to follow feature extraction."""

import math
from typing import Annotated, Any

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
    state,
)

from ..descriptors.descriptor import silverman
from ..maths.kernel_sums import Samples, log_sums
from ..maths.robust import centre_and_scale
from .features import labelled_example
from .training import Trained, Values, at_most, classes_of, flat, require_samples, training_pairs

_TRIED_SIZES = 2.0 ** np.arange(-2.5, 1.1, 0.5)
"""Times Silverman's."""
_HELD_OUT = 300


class _Classifier(Trained, example_inputs=labelled_example):
    classes: Values = state(learned=True)

    def setup(
        self,
        x: Inlet,
        labels: Inlet | None,
        train: Inlet | None,
        decisions: Outlet,
        margin: Outlet | None,
    ) -> None:
        self.arrange(x, train, labels=labels)
        for outlet in filter(None, (decisions, margin)):
            outlet.shape, outlet.axes, outlet.unit = (), (), ""

    def begin(self, x: Values, labels: Values | None, train: Values | None) -> None:
        if labels is not None:
            samples, labels = training_pairs(x, train, labels)
            require_samples(len(samples), 2)
            self.classes, members = classes_of(labels)
            if not np.ptp(samples, axis=0).any():
                raise BlockError("cannot learn from an input that is constant.")
            self.learn(samples, members)

    def learn(self, samples: Values, members: Values) -> None:
        raise NotImplementedError

    def evidence(self, samples: Values) -> Values:
        """A row for each class; higher is likelier."""
        raise NotImplementedError

    def work(
        self,
        x: In[AnyShape[Real]],
        labels: In[AnyShape[Real]] | None,
        train: In[AnyShape[Real]] | None,
        decisions: Out[Integer],
        margin: Out[Real] | None,
    ) -> None:
        evidence = self.evidence(flat(x) - self.centre)
        decisions[:] = self.classes[evidence.argmax(axis=0)]
        if margin is not None:
            second, first = np.sort(evidence, axis=0)[-2:]
            margin[:] = first - second


class TemplateClassifier(_Classifier):
    """Choose the class whose mean is nearest: the baseline of the Parzen classifier.

    `margin` is how much larger the squared distance to the next class is.

    >>> TemplateClassifier()([1, 8], labels=[5, 5, 7, 7], train=[0, 2, 9, 11])
    array([5, 7])
    """

    templates: Values = state(learned=True)

    def learn(self, samples: Values, members: Values) -> None:
        self.centre = samples.mean(axis=0)
        means = [samples[members == member].mean(axis=0) for member in range(len(self.classes))]
        self.templates = means - self.centre

    def evidence(self, samples: Values) -> Values:
        energies = np.square(self.templates).sum(axis=1, keepdims=True)
        return np.asarray(2 * self.templates @ samples.T - energies)


class ParzenClassifier(_Classifier, baseline=TemplateClassifier):
    """Choose the likeliest class, by the Parzen densities of labelled samples.

        decision = argmax over c of Σ k(x − xᵢ), over the samples of class c

    `margin` is the log of the likelihood ratio to the next class, with the classes' shares as
    priors. Channels are brought to one robust scale. Beyond about ten of them Parzen densities
    are poor, so extract features first.

    >>> ParzenClassifier(kernel_size=0.2)([0, 9], labels=[1, 1, 2, 2], train=[-1, 1, -8, 8])
    array([1, 2])
    """

    kernel_size: Annotated[
        float | Auto,
        Param("The Parzen window, in robust scales; `auto` tries held-out samples", gt=0),
    ] = "auto"

    scales: Values = state(learned=True)
    samples: Values = state(learned=True)
    members: Values = state(learned=True)
    size: float = state(0.0, learned=True)

    def learn(self, samples: Values, members: Values) -> None:
        self.centre, scales = np.transpose([centre_and_scale(column) for column in samples.T])
        self.scales = np.where(scales > 0, scales, np.inf)
        self.samples, self.members = (samples - self.centre) / self.scales, members
        self.size = self.best_size() if self.kernel_size == "auto" else self.kernel_size

    def best_size(self) -> float:
        """The one with the least Brier score."""
        held = np.zeros(len(self.members), bool)
        held[at_most(len(held), min(len(held) // 3, _HELD_OUT), self.context.random())] = True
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

    def evidence(self, samples: Values) -> Values:
        return self.log_joint(samples / self.scales, self.size)

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size} if self.size else {}
