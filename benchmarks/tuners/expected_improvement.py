"""The log expected improvement of Optuna's GP sampler, compiled.

The sampler asks for it a thousand times a trial, a point or two at a time, so nearly all of its
time goes to PyTorch's dispatch. The fit of the model and the search for the maximum stay Optuna's.
"""

import math
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import torch
from numba import njit
from optuna._gp.acqf import LogEI
from optuna.samplers._gp import sampler

PLAIN = LogEI.eval_acqf


@njit(cache=True)
def _improvement(z):
    """log E[max(0, z + N(0, 1))] and its slope."""
    if z < -25:
        # The asymptotic series, where the density underflows.
        w = 1 / z**2
        tail = w * (1 - 3 * w * (1 - 5 * w * (1 - 7 * w * (1 - 9 * w * (1 - 11 * w)))))
        return math.log(tail / math.sqrt(2 * math.pi)) - z**2 / 2, (tail - 1) / z / tail
    below = math.erfc(-z / math.sqrt(2)) / 2
    gain = z * below + math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    return math.log(gain), below / gain


@njit(cache=True, fastmath={"reassoc", "contract"})
def _evaluate(points, slopes, known, named, weights, scale, factor, alpha, best, floor):
    values, gradients = np.empty(len(points)), np.zeros(points.shape)
    count = known.shape[1]
    for at, point in enumerate(points):
        squares = np.zeros(count)
        for axis, weight in enumerate(weights):
            for row in range(count):
                step = point[axis] - known[axis, row]
                squares[row] += weight * (1.0 * (step != 0) if named[axis] else step**2)
        root = np.sqrt(5 * squares)
        decay = scale * np.exp(-root)
        cross = decay * (5 / 3 * squares + root + 1)
        solved = cross.copy()
        for row in range(count):
            rest = 0.0
            for column in range(row):
                rest += factor[row, column] * solved[column]
            solved[row] = (solved[row] - rest) / factor[row, row]
        left = scale - (solved**2).sum()
        sigma = math.sqrt(max(left, 0) + floor)
        z = ((cross * alpha).sum() - best) / sigma
        value, slope = _improvement(z)
        values[at] = value + math.log(sigma)
        if slopes:
            for row in range(count - 1, -1, -1):
                solved[row] /= factor[row, row]
                solved[:row] -= solved[row] * factor[row, :row]
            pull = slope / sigma * alpha - (left > 0) * (1 - slope * z) / sigma**2 * solved
            pull *= -5 / 3 * (root + 1) * decay
            for axis, weight in enumerate(weights):
                if not named[axis]:
                    gradients[at, axis] = weight * (pull * (point[axis] - known[axis])).sum()
    return values, gradients


def evaluate(function, points, slopes):
    """The values at the points, and if asked their gradients."""
    if not hasattr(function, "arrays"):
        model = function._gpr
        function.arrays = (
            model._X_train.numpy().T.copy(),
            model._is_categorical.numpy(),
            model.inverse_squared_lengthscales.numpy(),
            model.kernel_scale.item(),
            model._cov_Y_Y_chol.numpy().copy(),
            model._cov_Y_Y_inv_Y.numpy().copy(),
            float(function._threshold),
            function._stabilizing_noise,
        )
    rows = np.ascontiguousarray(points.reshape(-1, points.shape[-1]))
    values, gradients = _evaluate(rows, slopes, *function.arrays)
    return values.reshape(points.shape[:-1]), gradients.reshape(points.shape)


def _with_gradient(function, points):
    values, gradients = map(torch.from_numpy, evaluate(function, points.detach().numpy(), True))
    return values + ((points - points.detach()) * gradients).sum(dim=-1)


def install():
    LogEI.eval_acqf = _with_gradient
    LogEI.eval_acqf_no_grad = lambda function, points: evaluate(function, points, False)[0]
    # Naming the device, which is the CPU anyway, puts a Python hook on every operation.
    sampler.torch = SimpleNamespace(**vars(torch) | {"device": nullcontext})


def largest_difference(study):
    """Between these values and gradients and Optuna's own, relative, while `study()` runs."""
    differences = []

    def both(function, points):
        free = points.detach().clone().requires_grad_()
        with torch.enable_grad():
            values = PLAIN(function, free)
            values.sum().backward()
        theirs = values.detach().numpy(), free.grad.numpy()
        for one, other in zip(theirs, evaluate(function, free.detach().numpy(), True), strict=True):
            differences.append(np.abs(one - other).max() / max(np.abs(one).max(), 1))
        return PLAIN(function, points)

    LogEI.eval_acqf = both
    study()
    LogEI.eval_acqf = PLAIN
    return max(differences)
