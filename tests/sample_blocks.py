"""Small blocks that between them use every part of the block API."""

import math
import time
from typing import Annotated, Literal

import numpy as np

from corrflow.runtime import (
    END,
    Block,
    BlockError,
    Event,
    Events,
    In,
    Learner,
    Number,
    Out,
    Param,
    Real,
    Vector,
    kernel,
    state,
)


class SoftClip(Block):
    """Limit a signal smoothly: y = level · tanh(x / level)."""

    level: Annotated[float, Param("Saturation level", gt=0, live=True)] = 1.0

    @kernel
    def work(self, x: In[Real], y: Out[Real]) -> None:
        for n in range(len(x)):
            y[n] = self.level * math.tanh(x[n] / self.level)


class Accumulate(Block):
    mode: Literal["sum", "max"] = "sum"
    total: float = state(0.0)

    @kernel
    def combine(self, value):
        return self.total + value if self.mode == "sum" else max(self.total, value)

    @kernel
    def work(self, x: In[Real], weight: In[Real] | None, y: Out[Real], twice: Out[Real] | None):
        for n in range(len(x)):
            self.total = self.combine(x[n] if weight is None else x[n] * weight[n])
            y[n] = self.total
            if twice is not None:
                twice[n] = 2 * self.total

    def report(self):
        return {"total": self.total}


class Decimate(Block, examples=[{"factor": 3}]):
    factor: int = 2

    def setup(self, x):
        x.hop = self.factor

    @kernel
    def work(self, x: In[Number], y: Out[Number]):
        for n in range(len(y)):
            y[n] = x[n * self.factor]


class Repeat(Block, examples=[{"factor": 3}]):
    factor: int = 2

    def setup(self, y):
        y.per_step = self.factor

    @kernel
    def work(self, x: In[Number], y: Out[Number]):
        for n in range(len(y)):
            y[n] = x[n // self.factor]


class Frames(Block, examples=[{"pad": pad} for pad in ("zero", "edge", "reflect", None)]):
    pad: Literal["zero", "edge", "reflect"] | None = "zero"

    def setup(self, x, y):
        x.history, x.hop, x.lookahead, x.pad, y.shape = 3, 4, 9, self.pad, (16,)

    @kernel
    def work(self, x: In[Real], y: Out[Vector[Real]]):
        for n in range(len(y)):
            for k in range(16):
                y[n, k] = x[4 * n + k]


class Advance(Block):
    samples: int = 5

    def setup(self, x):
        x.lookahead = self.samples

    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        for n in range(len(y)):
            y[n] = x[n + self.samples]


class FrameMean(Block):
    """Plain Python, in fixed frames."""

    def setup(self, x):
        x.frame = 64

    def work(self, x: In[Real], y: Out[Real]):
        y[:] = x.mean()


class Head(Block):
    skip: int = 10
    count: int = 100

    def setup(self, x, y):
        x.skip, y.length = self.skip, self.count

    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        for n in range(len(y)):
            y[n] = x[n]


class Crossing(Event):
    height: Real


class Above(Block):
    level: float = 2.0

    @kernel
    def work(self, x: In[Real], crossings: Events[Crossing]):
        for n in range(len(x)):
            if x[n] > self.level:
                crossings.emit(n, x[n])


class Centre(Block):
    """A whole-record block, with outputs of two lengths."""

    def setup(self, x, mean):
        x.whole, mean.length = True, 1

    def work(self, x: In[Real], y: Out[Real], mean: Out[Real]):
        mean[:] = x.mean() if len(x) else 0
        y[:] = x - mean


class Count(Block):
    """Gives its one item at the end."""

    def setup(self, count):
        count.per_step, count.length = 0, 1

    def work(self, x: In[Real], count: Out[Real]):
        pass

    def finish(self, count):
        count[:] = self.position


class Subtract(Learner):
    """Trains on one input, then streams another."""

    means: np.ndarray = state(learned=True)

    def setup(self, x, training):
        self.means = np.zeros(1, x.dtype)
        if training:
            training.whole = True

    def begin(self, training):
        if training is not None and len(training):
            self.means[0] = training.mean()

    @kernel
    def work(self, x: In[Real], training: In[Real] | None, y: Out[Real]):
        for n in range(len(x)):
            y[n] = x[n] - self.means[0]


class Explode(Block):
    at: int = 5000

    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        for n in range(len(x)):
            if self.position + n == self.at:
                raise BlockError("diverged. Lower the step size.", n)
            y[n] = x[n]


class Ramp(Block):
    """A source that does not tell its length beforehand."""

    count: int = 1000
    live: bool = False

    def setup(self, y):
        y.endless = self.live

    def work(self, y: Out[Real]):
        if self.position >= self.count:
            time.sleep(0.001)
            return 0 if self.live else END
        count = min(len(y), self.count - self.position, 333)
        y[:count] = self.position + np.arange(count)
        return count


GOOD = [
    SoftClip,
    Accumulate,
    Decimate,
    Repeat,
    Frames,
    Advance,
    FrameMean,
    Head,
    Above,
    Centre,
    Count,
    Subtract,
    Ramp,
]
