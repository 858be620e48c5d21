"""Rule bases that imitate a network, and whose conclusions are its local behaviour.

Overlapping rules can blend into the right function while each concludes nonsense. So each
conclusion's slopes are tied to the network's own where the rule fires, and the constants,
centres and spacings make up the rest.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .._model.loop import Loop
from .._model.networks.rules import Rules
from .._records.fill import moments
from .likeness import Likeness
from .linear import Linear
from .objective import Prior
from .one_step.rulebase import rounded, thin
from .one_step.samples import Samples
from .one_step.support import covering_rows
from .solver import minimize
from .starts import blank_prior, start_rules

_ROWS = 500  # several for each weight, since the targets have no noise
# How far a conclusion's slopes may lie from the network's, in the size of its errors. Each
# is tried in turn until the rules are believable.
_TIES = (0.1, 0.02, 0.004)
_FREE_CONSTANT, _FIXED = 100.0, 1e-9  # spreads that leave a weight free, and that hold it
_PRECISION = 0.03  # of the network's errors: a nearer imitation is worth nothing
_STEPS = 6  # for the centres and spacings
_SPACING, _LEAST_SHARPNESS = 1.5, 0.3  # in deviations, for a lone premise; and of that at first
_RELEVANT = 0.15  # of the most that the slopes vary along a premise; with less it is left out
_READ = 0.01  # the share of the data from which a rule has to be believable
_MOSTLY = 0.8  # of the data: where a network is stable or has one sign on so much, so is the plant
_SLOWEST = 0.998  # a pole beyond this may be an integrator's, which has no gain to get right
_HALVINGS = 4  # of a fluke's distance from the mean slopes
_SLIGHT = 0.1  # of the largest effect on an output: the sign of a smaller one says nothing
# Added mean square errors, over the network's own: the first is not worth more rules, the second
# is worth more training, and the third is too much to pay for believable rules.
_AFFORDABLE, _DEAR, _TOO_DEAR = 0.03, 0.08, 0.2
_FREE = 0.01  # about what the weights that are saved would cost on new rows
_HOPELESS, _MOST_POLISHED = 2.0, 300  # such an error, or so many weights, make that too slow

Trial = tuple[Rules, Ints]  # with which of the original rules each began as


class Imitation(NamedTuple):
    """A network's values and slopes on the features that it meets."""

    net: Rules
    loop: Loop
    n_outputs: int
    samples: Samples
    slopes: Floats

    @classmethod
    def of(cls, net: Rules, loop: Loop, n_outputs: int, X: Floats) -> "Imitation":
        """Evaluate a network on some of these rows."""
        X = X[covering_rows(X, _ROWS)]
        samples = Samples.of(X, net.values(X), np.ones(len(X)))
        return cls(net, loop, n_outputs, samples, net.gradients(samples.X))

    def is_stable(self, rules: Rules) -> bool:
        """Tell whether the network is stable on most of the data, as the rules divide that."""
        shares, local = rules.mean_shares(self.samples.X), self._local_slopes(rules)
        return bool(shares @ self.loop.is_stable(local, _SLOWEST) >= _MOSTLY * shares.sum())

    def is_believable(self, rules: Rules) -> bool:
        """Tell whether the rules of a stable network are stable, and have its gains' signs."""
        if not self.is_stable(rules):
            return True
        read = rules.mean_shares(self.samples.X) > _READ
        return bool(self._agrees(rules.conclusions()[1][:-1], self._targets(rules))[read].all())

    def start(self, vectors: Floats, n_rules: int) -> tuple[Rules, Ints]:
        """Return linear rules on the most distinct of some rows, and which those are.

        The premises are the variables along which the network's slopes vary.
        """
        net, known = self.net, moments(self.samples.X)
        frame = net.frame._replace(mixing=net.frame.mixing[:, : net.n_linear].copy())
        premises = self._premise_variables()
        deviation = np.sqrt(np.einsum("ij,ik,kj->j", premises, known.covariance, premises))
        along = self.slopes @ np.linalg.inv(premises).T * deviation / frame.y_scale[:, None]
        variation = rounded(np.sqrt(along.var(axis=0).sum(axis=0)))
        relevant = variation > _RELEVANT * variation.max()
        premises = premises * relevant / np.where(relevant, deviation, 1)
        spacing = _SPACING * np.linalg.norm(variation) / np.where(relevant, variation, np.inf)
        spacing[~relevant] = 1
        kept = thin(rounded((vectors - frame.center) @ premises), spacing, n_rules)
        slopes = self._in_coordinates(self.slopes.mean(axis=0))
        offset = known.mean - frame.center
        center = self.samples.Y.mean(axis=0) - frame.y_center - self.slopes.mean(axis=0) @ offset
        ones = np.ones(net.n_linear)
        linear = Linear(
            frame, np.c_[center / frame.y_scale, slopes], ones, deviation, frame.y_scale, known
        )
        return start_rules(linear, premises, vectors[kept], spacing)[0], kept

    def tied(self, rules: Rules, moving: bool) -> Rules:
        """Return the rules refitted until they are believable; `moving` frees their premises."""
        floor = (_PRECISION * rules.frame.y_scale) ** 2
        for tie in _TIES:
            prior = self._prior(rules, tie)
            start = rules._replace(theta=prior.mean.copy())
            objective = self.samples.objective(
                start, prior, rules.n_proportional, alpha=1.0, floor=floor, first_damping=1e-6
            )
            point = minimize(objective, 2)
            if moving:
                free = objective.resumed(point, n_free=len(rules.theta), first_damping=1.0)
                point = minimize(free, _STEPS)
            if self.is_believable(rules := point.net):
                break
        return rules

    def as_good(self, trials: Iterator[Trial], likeness: Likeness) -> Trial | None:
        """Return the first believable trial that adds next to no error."""
        return next((own for own in trials if self._cost(own[0], likeness) < _FREE), None)

    def fewest(self, trials: Iterator[Trial], likeness: Likeness, moving: bool) -> Trial | None:
        """Return the first believable trial that is near the network, or the nearest, or none."""
        judged = []
        for trial in trials:
            judged.append((self._cost(trial[0], likeness), trial))
            if judged[-1][0] < _AFFORDABLE:
                break
        least, (best, kept) = min(reversed(judged), key=lambda pair: pair[0])
        rules = best
        is_promising = _DEAR < least < _HOPELESS and len(rules.theta) <= _MOST_POLISHED
        for tie in _TIES[1:] if is_promising else ():
            n_free = len(rules.theta) if moving else rules.n_proportional
            polished = likeness.polished(rules, self._prior(rules, tie), n_free)
            if (cost := self._cost(polished, likeness)) < least:
                least, best = cost, polished
                break
        return (best, kept) if least < _TOO_DEAR else None

    def _cost(self, rules: Rules, likeness: Likeness) -> float:
        return likeness.distance(rules) if self.is_believable(rules) else np.inf

    def _agrees(self, slopes: Floats, wanted: Floats) -> np.ndarray:
        """Tell which slopes are stable, and give any clear gains the signs of the wanted ones."""
        found, effects = self._effects(slopes), self._effects(wanted)
        clear = np.abs(effects) > _SLIGHT * np.abs(effects).max(axis=-1, keepdims=True, initial=0)
        return self.loop.is_stable(slopes) & ((found * effects > 0) | ~clear).all(axis=(-2, -1))

    def _effects(self, slopes: Floats) -> Floats:
        """Return each output's steady move for a deviation of each input."""
        sizes = np.sqrt(self.samples.X.var(axis=0) @ self.loop.drive**2)
        return self.loop.gains(slopes)[..., : self.n_outputs, :] * sizes

    def _targets(self, rules: Rules) -> Floats:
        """Return the local slopes; where those are a fluke, as near to them as is believable."""
        shares, local = rules.mean_shares(self.samples.X), self._local_slopes(rules)
        usual = self.slopes.mean(axis=0)
        is_uniform = shares @ self._agrees(local, usual) >= _MOSTLY * shares.sum()
        for _ in range(_HALVINGS):
            is_sound = self._agrees(local, usual) if is_uniform else self.loop.is_stable(local)
            local[~is_sound] = (local[~is_sound] + usual) / 2
        return local

    def _premise_variables(self) -> Floats:
        """Return each feature, but for a register's later places their differences."""
        premises, feed = np.eye(len(self.loop.feed)), self.loop.feed
        for channel in self.loop.held.T:
            own = np.flatnonzero(channel)
            own = own[np.argsort(np.abs(feed[own]).argmax(axis=1))] if len(own) else own
            premises[own[:-1], own[1:]], premises[own[1:], own[1:]] = 1, -1
        return premises

    def _local_slopes(self, rules: Rules) -> Floats:
        """Return the network's mean slopes where each rule leads."""
        weights = rules.shares(self.samples.X) ** 2
        return np.tensordot(weights / (weights.sum(axis=0) + 1e-300), self.slopes, (0, 0))

    def _in_coordinates(self, slopes: Floats) -> Floats:
        frame = self.net.frame
        to_features = np.linalg.pinv(frame.mixing[:, : self.net.n_linear].T)
        return (slopes - frame.carried_slopes) / frame.y_scale[:, None] @ to_features

    def _prior(self, rules: Rules, tie: float) -> Prior:
        prior = blank_prior(len(rules.theta))._replace(mean=rules.theta.copy())
        mean, spread = rules.blocks(prior.mean), rules.blocks(prior.spread)
        local = np.moveaxis(self._in_coordinates(self._targets(rules)), 0, 2)
        mean.weights[:, 0], mean.weights[:, 1:] = 0, local - mean.linear[:, 1:, None]
        spread.linear[:], spread.weights[:, 0], spread.weights[:, 1:] = _FIXED, _FREE_CONSTANT, tie
        spread.sharpness[:] = 0.5 * mean.sharpness
        rules.blocks(prior.lowest).sharpness[:] = _LEAST_SHARPNESS * mean.sharpness
        return prior
