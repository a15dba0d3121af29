"""Gradient descent for the networks of `corrflow.blocks.hearing.network`."""

import numpy as np

from corrflow.blocks.hearing.network import GAP, GROUP, LEAK, MEMORY, Network
from corrflow.runtime import kernel
from corrflow.runtime.arrays import aligned_zeros
from corrflow.runtime.simd import LANES, load, store, where, zeros

_DECAY = 0.04  # of the weights, so that the networks lean less on what is peculiar to made sounds
_BATCH = 8  # clips behind each change of the weights
_REFRESH = 20  # changes for which the principal axes are kept


@kernel(inline=False)
def _backpropagate(ring, taps, hidden, starts, weights, errors, blame, gradient):
    """Add each weight's gradient to its lanes, given those of the outputs of a whole ring."""
    steps, channels, width = ring.shape
    memory, first_output = ring.reshape(-1), channels - GROUP * (len(starts) - 1)
    for k in range(steps - 1, -1, -1):
        now = k * channels * width
        for group in range(len(starts) - 2, -1, -1):
            for n in range(0, width - GAP, LANES):
                place = now + (first_output + GROUP * group) * width + GAP + n
                for j in range(GROUP):
                    own = place + j * width
                    if group < len(starts) - 2:
                        slope = where(load(memory, own) > 0, zeros(blame) + 1, LEAK)
                        store(blame, own, load(blame, own) * slope)
                    else:
                        store(blame, own, load(errors[k, j], n))
                a, b = load(blame, place), load(blame, place + width)
                c, d = load(blame, place + 2 * width), load(blame, place + 3 * width)
                for j in range(GROUP):
                    store(blame, place + j * width, zeros(blame))
                for tap in range(starts[group], starts[group + 1]):
                    source, m = now + taps[tap] + n, tap * GROUP * LANES
                    if source < 0:
                        continue
                    x = load(memory, source)
                    store(gradient, m, load(gradient, m) + a * x)
                    store(gradient, m + LANES, load(gradient, m + LANES) + b * x)
                    store(gradient, m + 2 * LANES, load(gradient, m + 2 * LANES) + c * x)
                    store(gradient, m + 3 * LANES, load(gradient, m + 3 * LANES) + d * x)
                    if hidden[tap]:
                        sent = a * weights[tap, 0] + b * weights[tap, 1]
                        sent += c * weights[tap, 2] + d * weights[tap, 3]
                        store(blame, source, load(blame, source) + sent)


class Soap:
    """Adam for one layer, along the principal axes of its gradients (Vyas et al. 2024).

    The taps are strongly correlated, and plain Adam needs several times as many changes.
    """

    def __init__(self, rows, columns):
        self.mean, self.power = np.zeros((2, rows, columns))
        self.covariances, self.changes = [np.zeros((n, n)) for n in (rows, columns)], 0

    def direction(self, gradient):
        for covariance, side in zip(self.covariances, (gradient, gradient.T), strict=True):
            covariance += 0.01 * (side @ side.T - covariance)
        if self.changes < _REFRESH or self.changes % _REFRESH == 0:
            self.axes = [np.linalg.eigh(covariance)[1] for covariance in self.covariances]
        left, right = self.axes
        self.changes += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.power += max(0.02, 1 / self.changes) * ((left.T @ gradient @ right) ** 2 - self.power)
        return left @ (left.T @ self.mean @ right / (np.sqrt(self.power) + 1e-9)) @ right.T


def _layers(design):
    """Return where each layer's weights lie among all of them, as taps × outputs."""
    sizes = [outputs * (1 + len(taps)) for outputs, taps in design.layers]
    parts = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    return [
        np.hstack(part.reshape(outputs // GROUP, -1, GROUP))
        for part, (outputs, _) in zip(parts, design.layers, strict=True)
    ]


def learn(design, examples, loss, steps, changes, rate):
    """Return a design's weights after so many changes, with a rate that falls to 0.

    Each example is a tuple of arrays over time, the first of which is the features. A stretch of
    `steps`, a power of two, is drawn from it. `loss(outputs, *others)` returns the stretch's loss
    and its gradient.
    """
    random = np.random.default_rng(0)
    network = Network(design, examples[0][0].shape[2], steps)
    counts = np.diff(network.starts)
    sizes = np.sqrt(1.5 / np.repeat(counts, counts))[:, None]
    weights = (sizes * random.standard_normal((len(sizes), GROUP))).astype(np.float32)
    weights[network.starts[-2] :] *= 0.1
    hidden = design.wiring[0][:, 0] >= design.inputs  # the taps that read an earlier layer
    blame = aligned_zeros((network.ring.size,), np.float32)
    layers, losses = [(places, Soap(*places.shape)) for places in _layers(design)], []
    for change in range(1, changes + 1):
        lanes = aligned_zeros((weights.size * LANES,), np.float32)
        for n in random.integers(len(examples), size=_BATCH):
            # Many stretches begin where the clip does, and like the tracker they have no past.
            first = max(random.integers(-steps // 4, len(examples[n][0]) - steps + 1), 0)
            network.ring[-MEMORY:, 1:] = 0
            features, *others = (part[first : first + steps] for part in examples[n])
            value, errors = loss(network(features, weights, GROUP), *others)
            _backpropagate(
                network.ring, network.taps, hidden, network.starts, weights, errors, blame, lanes
            )
            losses.append(value)
        gradient, flat = lanes.reshape(-1, LANES).sum(axis=1), weights.reshape(-1)
        for places, optimiser in layers:
            direction = optimiser.direction(gradient[places]) + _DECAY * flat[places]
            flat[places] -= rate * min(change / 50, 1 - change / changes) * direction
        if change % (changes // 10) == 0:
            print(f"{design.name}: loss {np.mean(losses):.4f} at change {change}", flush=True)
            losses.clear()
    return weights
