"""Whitening a free run's errors, so that training can allow for slow noise and drift.

The noise model is a first-order autoregression seen through white noise, or two of these in a
row. Its Kalman filter gives the exact likelihood, also at a run's start and across missing samples.
Training on the filter's innovations is the Box-Jenkins method.
"""

from typing import NamedTuple

import numpy as np

from .._jit import Bools, Floats, Ints, compiled

# The noise models that are tried: the slow part's time constant in samples, and its variance over
# the white part's. The likelihood is flat over finer steps.
_TIME_CONSTANTS, _RATIOS = np.geomspace(1, 4000, 12), np.geomspace(0.03, 1e6, 14)
_CHANCE = 12.0  # a likelihood-ratio statistic that the best of them seldom has on white noise
_PRODUCT_STEPS = 16  # so many variances can be multiplied before one logarithm is taken


class Section(NamedTuple):
    """One Kalman filter for each output."""

    poles: Floats  # (n_outputs,)
    gains: Floats  # (n_steps, n_outputs); zero where the output is missing
    scales: Floats  # these give the innovations one variance; their geometric mean is one


class Whitening(NamedTuple):
    """A noise model's inverse, on the steps of some segments. Without sections it does nothing."""

    sections: tuple[Section, ...] = ()
    opens: Bools = None  # the first step of each segment

    def memory(self, width: int) -> list[Floats]:
        """Return the filters' states, for blocks of this many columns."""
        return [np.zeros((len(section.poles), width)) for section in self.sections]

    def filter(self, block: Floats, first: int, memory: list[Floats]) -> None:
        """Whiten a block of shape (steps, outputs, columns) in place. It starts at step `first`."""
        for section, states in zip(self.sections, memory, strict=True):
            _filter(section, self.opens, first, states, block)

    def apply(self, errors: Floats) -> Floats:
        """Return the innovations of errors of shape (steps, outputs) or (steps, outputs, n)."""
        if not self.sections:
            return errors
        block = errors.reshape(*errors.shape[:2], -1).copy()
        self.filter(block, 0, self.memory(block.shape[2]))
        return block.reshape(errors.shape)


def fit_whitening(errors: Floats, weight: Floats, segment: Ints, colour: float) -> Whitening:
    """Return the most likely noise model whose slow part has at most `colour` times the variance.

    The comparison is with its white part. Only an infinite `colour` allows a second section.
    """
    opens, known = np.diff(segment, prepend=-1) != 0, weight > 0
    ratios = _RATIOS[colour >= _RATIOS]
    poles, ratios = (own.ravel() for own in np.meshgrid(np.exp(-1 / _TIME_CONSTANTS), ratios))
    poles, ratios = np.append(0, poles), np.append(0, ratios)
    sections: list[Section] = []
    while len(sections) < (colour > 0) + (colour == np.inf):
        best = [
            _most_likely(np.where(seen, own, np.nan), opens, poles, ratios)
            for own, seen in zip(errors.T, known.T, strict=True)
        ]
        if not any(best):
            break
        gains, variances = np.zeros(errors.shape), np.ones(errors.shape)
        _schedule(poles[best], ratios[best], opens, known, gains, variances)
        usual = np.exp(np.log(variances).sum(axis=0) / np.maximum(known.sum(axis=0), 1))
        sections.append(Section(poles[best], gains, known * np.sqrt(usual / variances)))
        errors = Whitening((sections[-1],), opens).apply(errors)
    return Whitening(tuple(sections), opens)


def _most_likely(errors: Floats, opens: Bools, poles: Floats, ratios: Floats) -> int:
    """Return which noise model fits best. The first is white noise, and the others must earn it."""
    sums = np.zeros((5, len(poles)))
    _likelihoods(errors, opens, poles, ratios, sums)
    with np.errstate(all="ignore"):
        deviance = np.count_nonzero(errors == errors) * np.log(sums[0]) + sums[1]
    deviance[0] -= _CHANCE
    return int(deviance.argmin()) if np.isfinite(deviance).all() else 0


@compiled
def _likelihoods(errors: Floats, opens: Bools, poles: Floats, ratios: Floats, sums: Floats) -> None:
    """Sum each model's squared standardised innovations, and the logarithms of their variances."""
    squares, logs, level, doubt, product = sums[0], sums[1], sums[2], sums[3], sums[4]
    for i in range(len(poles)):
        product[i] = 1.0
    for k in range(len(errors)):
        for i in range(len(poles) if opens[k] else 0):
            level[i], doubt[i] = 0.0, ratios[i]
        error = errors[k]
        for i in range(0 if np.isnan(error) else len(poles)):
            innovation, precision = error - level[i], 1.0 / (doubt[i] + 1.0)
            squares[i] += innovation * innovation * precision
            product[i] *= doubt[i] + 1.0
            doubt[i] *= precision
            level[i] += doubt[i] * innovation
        for i in range(len(poles)):
            level[i] *= poles[i]
            doubt[i] = ratios[i] + poles[i] * poles[i] * (doubt[i] - ratios[i])
        if k % _PRODUCT_STEPS == 0 or k == len(errors) - 1:
            for i in range(len(poles)):
                logs[i] += np.log(product[i])
                product[i] = 1.0


@compiled
def _schedule(
    poles: Floats, ratios: Floats, opens: Bools, known: Bools, gains: Floats, variances: Floats
) -> None:
    """Write each step's Kalman gain, and its innovation's variance over the white part's."""
    for o in range(len(poles)):
        doubt = 0.0
        for k in range(len(opens)):
            doubt = ratios[o] if opens[k] else doubt
            if known[k, o]:
                variances[k, o] = doubt + 1.0
                gains[k, o] = doubt = doubt / (doubt + 1.0)
            doubt = ratios[o] + poles[o] * poles[o] * (doubt - ratios[o])


@compiled
def _filter(section: Section, opens: Bools, first: int, states: Floats, block: Floats) -> None:
    for k in range(len(block)):
        for o in range(block.shape[1]):
            gain, scale = section.gains[first + k, o], section.scales[first + k, o]
            pole, row, level = section.poles[o], block[k, o], states[o]
            for j in range(len(row) if opens[first + k] else 0):
                level[j] = 0.0
            for j in range(len(row)):
                innovation = row[j] - level[j]
                level[j] = pole * (level[j] + gain * innovation)
                row[j] = scale * innovation
