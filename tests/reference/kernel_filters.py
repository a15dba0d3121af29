"""The kernel filters in vectorised NumPy, from their papers. Each returns its predictions.

Points are rows, in units of the kernel size. All keep the precision of their input.
"""

import numpy as np


def embed(x, order):
    """Each window of a series, oldest sample first, and the sample that follows it."""
    return np.lib.stride_tricks.sliding_window_view(x[:-1], order).copy(), x[order:]


class Centres:
    """Evaluates all kernels with one matrix product and one exponential."""

    def __init__(self, points, room):
        self.points = np.zeros((room, points.shape[1]), points.dtype)
        self.halves, self.count = np.zeros(room, points.dtype), 0

    def put(self, slot, point):
        self.points[slot], self.halves[slot] = point, point @ point / 2
        self.count = max(self.count, slot + 1)

    def __call__(self, point):
        exponents = self.points[: self.count] @ point
        exponents -= self.halves[: self.count]
        exponents -= point @ point / 2
        return np.exp(exponents, out=exponents)


def upper_quartile(magnitudes):
    return np.partition(magnitudes, 3 * len(magnitudes) // 4)[3 * len(magnitudes) // 4] / 1.15


def klms(points, targets, step=0.2, quantization=0.0, criterion="mse"):
    """Under `mcc` and `mee` the error's scale is renewed every 16 samples, after the first 16."""
    kernels, near = Centres(points, len(points)), np.exp(-(quantization**2) / 2)
    weights, predictions = np.zeros_like(targets), np.zeros_like(targets)
    stored, slots, bias = np.zeros(10), np.zeros(10, int), 0.0
    for n, (point, target) in enumerate(zip(points, targets, strict=True)):
        row, slot = kernels(point), kernels.count
        predictions[n] = row @ weights[:slot] + bias
        error = target - predictions[n]
        if quantization and n and row[best := row.argmax()] >= near:
            slot = best
        else:
            kernels.put(slot, point)
        if criterion != "mse" and (n < 16 or n % 16 == 15):
            recent = slice(max(n - 63, 0), n + 1)
            scale = upper_quartile(abs(targets[recent] - predictions[recent]))
        if criterion == "mee":
            gaps = error + bias - stored[:n]
            pulls = step / 10 * gaps * np.exp(-((gaps / scale) ** 2) / 4)
            weights[slot] += pulls.sum()
            np.subtract.at(weights, slots[:n], pulls)
            stored[n % 10], slots[n % 10] = error + bias, slot
            bias += 0.05 * (np.sort(stored)[4:6].sum() / 2 - bias)
        elif criterion == "mcc":
            weights[slot] += step * error * np.exp(-((error / scale) ** 2) / 8)
        else:
            weights[slot] += step * error
    return predictions


def affine_projection(points, targets, step, coherence, regularization, memory):
    kernels, ridge = Centres(points, len(points)), regularization * np.eye(memory)
    weights, predictions = np.zeros_like(targets), np.zeros_like(targets)
    rows, wanted = np.zeros((memory, len(points))), np.zeros(memory)
    for n, (point, target) in enumerate(zip(points, targets, strict=True)):
        row, count = kernels(point), kernels.count
        predictions[n] = row @ weights[:count]
        rows[n % memory, :count], wanted[n % memory] = row, target
        if not n or row.max() <= coherence:
            recent = np.arange(max(n + 1 - memory, 0), n + 1)
            rows[recent % memory, count] = np.exp(-((points[recent] - point) ** 2).sum(1) / 2)
            kernels.put(count, point)
        h, w = rows[:, : kernels.count], weights[: kernels.count]
        if memory == 1:
            w += step * (target - predictions[n]) / (regularization + h[0] @ h[0]) * h[0]
        else:
            w += step * np.linalg.solve(ridge + h @ h.T, wanted - h @ w) @ h
    return predictions


def random_features(points, targets, features, step=0.2):
    frequencies, phases = features[:, -2::-1].copy(), features[:, -1].copy()
    weights, predictions = np.zeros_like(phases), np.zeros_like(targets)
    for n, (point, target) in enumerate(zip(points, targets, strict=True)):
        values = np.cos(frequencies @ point + phases)
        predictions[n] = values @ weights
        weights += 2 * step / len(phases) * (target - predictions[n]) * values
    return predictions


def grow(inverse, projection, novelty):
    """Border K⁻¹, in place, with the point that has this projection on the centres."""
    direction = np.append(projection, -1)
    inverse[: len(direction), : len(direction)] += np.outer(direction, direction / novelty)
    return direction


def krls(points, targets, threshold, room=1000):
    kernels, (inverse, covariance) = Centres(points, room), np.zeros((2, room, room))
    weights, predictions = np.zeros(room), np.zeros_like(targets)
    for n, (point, target) in enumerate(zip(points, targets, strict=True)):
        row, m = kernels(point), kernels.count
        predictions[n], projection = row @ weights[:m], inverse[:m, :m] @ row
        error, novelty = target - predictions[n], 1 - row @ projection
        if novelty > threshold:
            weights[: m + 1] -= grow(inverse, projection, novelty) * (error / novelty)
            covariance[m, m] = 1
            kernels.put(m, point)
        else:
            shared = covariance[:m, :m] @ projection
            gain = shared / (1 + projection @ shared)
            covariance[:m, :m] -= np.outer(gain, shared)
            weights[:m] += inverse[:m, :m] @ gain * error
    return predictions


def sliding_krls(points, targets, window, regularization):
    kernels, inverse = Centres(points, window), np.zeros((window, window))
    kernels.count, wanted, predictions = window, np.zeros(window), np.zeros_like(targets)
    for n, (point, target) in enumerate(zip(points, targets, strict=True)):
        row, slot = kernels(point), n % window
        predictions[n] = row @ (inverse @ wanted)
        if n >= window:
            inverse -= np.outer(inverse[slot], inverse[slot] / inverse[slot, slot])
            inverse[slot] = inverse[:, slot] = 0
        direction = inverse @ row
        direction /= (root := np.sqrt(1 + regularization - row @ direction))
        direction[slot] = -1 / root
        inverse += np.outer(direction, direction)
        kernels.put(slot, point)
        wanted[slot] = target
    return predictions


def krls_tracker(points, targets, budget, forgetting, noise, jitter=1e-6):
    kernels, matrices = Centres(points, budget + 1), np.zeros((3, budget + 1, budget + 1))
    inverse, covariance, prior = matrices
    mean, predictions = np.zeros(budget + 1), np.zeros_like(targets)
    for n, (point, target) in enumerate(zip(points, targets, strict=True)):
        row, m = kernels(point), kernels.count
        projection = inverse[:m, :m] @ row
        predictions[n], novelty = projection @ mean[:m], 1 + jitter - row @ projection
        covariance *= forgetting
        covariance += (1 - forgetting) * prior
        mean *= np.sqrt(forgetting)
        shared = covariance[:m, :m] @ projection
        shared = np.append(shared, novelty + projection @ shared)
        covariance[m, : m + 1] = covariance[: m + 1, m] = shared
        prior[m, : m + 1] = prior[: m + 1, m] = np.append(row, 1 + jitter)
        mean[m], gain = projection @ mean[:m], shared / (noise + shared[m])
        mean[: m + 1] += (target - mean[m]) * gain
        covariance[: m + 1, : m + 1] -= np.outer(gain, shared)
        grow(inverse, projection, novelty)
        kernels.put(m, point)
        if m == budget:
            drop = abs(inverse @ mean / inverse.diagonal()).argmin()
            inverse -= np.outer(inverse[drop], inverse[drop] / inverse[drop, drop])
            matrices[:, drop], mean[drop] = matrices[:, m], mean[m]
            matrices[:, :, drop] = matrices[:, :, m]
            inverse[m] = inverse[:, m] = 0
            kernels.put(drop, kernels.points[m])
            kernels.count = budget
    return predictions
