"""The normalised B-spline network (20), over a global linear model."""

from typing import NamedTuple

import numpy as np

from ..._jit import Floats, Ints, inlined
from ..._lanes import WIDTH, Lanes, fill, load, store, total
from .frame import (
    COORDS,
    FREE,
    OUTPUT,
    PULL,
    SEED,
    Frame,
    linear_pullback,
    linear_value,
    scratch,
)
from .protocol import Kernels, row_gradients, row_values
from .spline import bell, bell_log_slope, kernel_matrix

# Where the rules' strengths sum to less than this, (20) fades into the linear path.
FLOOR = 0.01
_SHARE_ROWS = 20_000  # give a share to a third of a percent

_STRENGTH, _BLEND, _DIVISOR, _LOCAL = range(FREE, FREE + 4)


class RuleBlocks(NamedTuple):
    """Views of a rule base's parameters."""

    linear: Floats  # (n_outputs, n_terms): the global linear model, its constant first
    weights: Floats  # (n_outputs, n_terms, n_rules): each consequent's offset from it
    sharpness: Floats  # (n_premises,): the reciprocal knot spacings
    centers: Floats  # (n_premises, n_rules)


class Premises(NamedTuple):
    """The premise variables, in the user's units."""

    # A column of weights on the features for each: one feature, the difference of two,
    # or nothing for a feature that never varied.
    variables: Floats
    centers: Floats  # (n_rules, n_premises)
    spacing: Floats


class Rules(NamedTuple):
    """A rule base.

    The frame's first `n_linear` coordinates enter the consequents, and the others are
    the premise variables. `theta` holds the `RuleBlocks` in order, so that training can
    free a prefix of it.
    """

    frame: Frame
    theta: Floats
    n_linear: int  # zero for constant consequents
    n_rules: int

    @property
    def n_proportional(self) -> int:
        """How many of the first parameters the outputs are linear in."""
        return len(self.frame.y_scale) * (self.n_linear + 1) * (self.n_rules + 1)

    def blocks(self, vector: Floats | None = None) -> RuleBlocks:
        """Return views of theta's parts, or of a vector laid out like it."""
        vector = self.theta if vector is None else vector
        n_out, terms = len(self.frame.y_scale), self.n_linear + 1
        n_premises = self.frame.mixing.shape[1] - self.n_linear
        a = n_out * terms
        b = a * (1 + self.n_rules)
        return RuleBlocks(
            vector[:a].reshape(n_out, terms),
            vector[a:b].reshape(n_out, terms, self.n_rules),
            vector[b : b + n_premises],
            vector[b + n_premises :].reshape(n_premises, self.n_rules),
        )

    def premises(self) -> Premises:
        """Return the premise variables, with their centres and spacings."""
        sharpness, centers = self.blocks().sharpness, self.blocks().centers
        mixing = self.frame.mixing[:, self.n_linear :]
        unit = np.abs(mixing.diagonal())
        scale = np.divide(1, unit, out=np.zeros_like(unit), where=unit > 0)
        variables = np.sign(mixing)
        spacing = np.where(unit > 0, scale / sharpness, np.inf)
        return Premises(variables, centers.T * scale + self.frame.center @ variables, spacing)

    def centers(self) -> Floats:
        """Return the rules' centres as rows of features."""
        variables, centers, _ = self.premises()
        offsets = centers - self.frame.center @ variables
        return self.frame.center + offsets @ np.linalg.inv(
            variables + np.diag(~variables.any(axis=0))
        )

    def strengths(self, X: Floats) -> Floats:
        """Return each rule's firing strength (7) on each row."""
        sharpness, centers = self.blocks().sharpness, self.blocks().centers
        premises = (X - self.frame.center) @ self.frame.mixing[:, self.n_linear :]
        return kernel_matrix(premises * sharpness, centers.T * sharpness)

    def shares(self, X: Floats) -> Floats:
        """Return the normalised strengths (20) on each row."""
        strengths = self.strengths(X)
        return strengths / np.maximum(strengths.sum(axis=1, keepdims=True), FLOOR)

    def mean_shares(self, X: Floats) -> Floats:
        """Return each rule's mean share, on a bounded number of the rows."""
        return self.shares(X[:: 1 + len(X) // _SHARE_ROWS]).mean(axis=0)

    def conclusions(self) -> tuple[Floats, Floats]:
        """Return each rule's intercepts and slopes in the user's units, the default rule last."""
        frame, (path, offsets, _, _) = self.frame, self.blocks()
        local = np.concatenate([np.moveaxis(offsets, 2, 0) + path, path[None]])
        local *= frame.y_scale[:, None]
        slopes = local[:, :, 1:] @ frame.mixing[:, : self.n_linear].T + frame.carried_slopes
        return frame.y_center + local[:, :, 0] - slopes @ frame.center, slopes

    @property
    def compiled(self) -> bool:
        """Compiled code can evaluate it."""
        return True

    @staticmethod
    def kernels() -> Kernels:
        """Return its compiled passes."""
        return Kernels(value, pullback)

    def values(self, X: Floats) -> Floats:
        """Return f of each row."""
        return row_values(self, X)

    def gradients(self, X: Floats) -> Floats:
        """Return df/dx on each row."""
        return row_gradients(self, X)

    def behind(self, gain: Floats, offset: Floats) -> Rules:
        """Return the network that takes x where this one takes ``gain * x + offset``."""
        return self._replace(frame=self.frame.behind(gain, offset))

    def among(self, places: Ints, n_features: int) -> Rules:
        """Return the network of more features, which ignores all but those at these places."""
        frame, own = self.frame.among(places, n_features), self.blocks()
        premises = np.zeros((n_features, n_features))
        sharpness, centers = np.ones(n_features), np.zeros((n_features, self.n_rules))
        premises[:, places] = frame.mixing[:, self.n_linear :]
        sharpness[places], centers[places] = own.sharpness, own.centers
        frame = frame._replace(mixing=np.hstack([frame.mixing[:, : self.n_linear], premises]))
        theta = np.concatenate([own.linear, own.weights, sharpness, centers], axis=None)
        return self._replace(frame=frame, theta=theta)

    def scratch(self) -> Floats:
        """Return the space that `value` and `pullback` work in."""
        n_out = len(self.frame.y_scale)
        return scratch(3 + n_out, max(*self.frame.mixing.shape, self.n_rules, n_out))


@inlined
def _offset(net: Rules, j: int, b: int, work: Floats) -> tuple[Lanes, int, int]:
    """Return premise j minus the centres, and where its sharpness and centres stand."""
    n = net.n_rules
    first = len(net.frame.y_scale) * (net.n_linear + 1) * (n + 1)
    centers = first + net.frame.mixing.shape[1] - net.n_linear + j * n + b
    return work[COORDS, net.n_linear + j] - load(net.theta, centers, n - b), first + j, centers


@inlined
def value(net: Rules, work: Floats) -> None:
    """Map the COORDS row to the OUTPUT row."""
    n, terms, n_out = net.n_rules, net.n_linear + 1, len(net.frame.y_scale)
    summed = fill(0.0)
    for b in range(0, n, WIDTH):
        strength = fill(1.0)
        for j in range(net.frame.mixing.shape[1] - net.n_linear):
            offset, sharpness, _ = _offset(net, j, b, work)
            strength *= bell(offset * net.theta[sharpness])
        store(work[_STRENGTH], b, n - b, strength)
        summed += load(work[_STRENGTH], b, WIDTH)
    work[_DIVISOR, 0] = divisor = max(total(summed), FLOOR)
    for o in range(n_out):
        at = n_out * terms + o * terms * n
        blend = fill(0.0)
        for b in range(0, n, WIDTH):
            local = load(net.theta, at + b, n - b)
            for j in range(1, terms):
                local += work[COORDS, j - 1] * load(net.theta, at + j * n + b, n - b)
            store(work[_LOCAL + o], b, WIDTH, local)
            blend += local * load(work[_STRENGTH], b, WIDTH)
        work[_BLEND, o] = total(blend) / divisor
        work[OUTPUT, o] = work[_BLEND, o] + linear_value(net.theta, net.n_linear, o, work)


@inlined
def pullback(net: Rules, work: Floats, grad: Floats, in_full: bool) -> None:
    """Differentiate SEED . OUTPUT after `value`: in theta to `grad`, in COORDS to PULL.

    Unless `in_full`, only the gradient in the linear path and the consequents is valid.
    """
    n, terms, n_out = net.n_rules, net.n_linear + 1, len(net.frame.y_scale)
    n_premises, divisor = net.frame.mixing.shape[1] - net.n_linear, work[_DIVISOR, 0]
    linear_pullback(net.theta, net.n_linear, n_out, work, grad)
    for b in range(0, n, WIDTH):
        share = load(work[_STRENGTH], b, WIDTH) * (1.0 / divisor)
        pull = fill(0.0)  # the gradient in each rule's log strength
        for o in range(n_out):
            at, seeded = n_out * terms + o * terms * n + b, share * work[SEED, o]
            store(grad, at, n - b, seeded)
            for j in range(1, terms):
                store(grad, at + j * n, n - b, seeded * work[COORDS, j - 1])
                if in_full:
                    work[PULL, j - 1] += total(seeded * load(net.theta, at + j * n, n - b))
            blend = work[_BLEND, o] if divisor > FLOOR else 0.0
            pull += seeded * (load(work[_LOCAL + o], b, WIDTH) - blend)
        for j in range(n_premises if in_full else 0):
            offset, sharpness, centers = _offset(net, j, b, work)
            slope = pull * bell_log_slope(offset * net.theta[sharpness])
            grad[sharpness] = total(slope * offset) + (grad[sharpness] if b else 0.0)
            store(grad, centers, n - b, slope * -net.theta[sharpness])
            work[PULL, net.n_linear + j] += total(slope) * net.theta[sharpness]
