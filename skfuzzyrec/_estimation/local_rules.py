"""Rule bases that imitate a network, and whose conclusions are its local behaviour.

Overlapping rules can blend into the right function while each concludes nonsense. So each
conclusion's slopes are tied to the network's own where the rule fires, and the constants,
centres and spacings make up the rest.
"""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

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
_FREE_CONSTANT, _FIXED = 100.0, 1e-9  # spreads that leave a weight free, and that hold it
_PRECISION = 0.03  # of the network's errors: a nearer imitation is worth nothing
_LEAST_SHARPNESS = 0.3  # of a premise's first one
_RELEVANT = 0.15  # of the most that the slopes vary along a premise; with less it is left out
_READ = 0.01  # the share of the data from which a rule has to be believable
_MOSTLY = 0.8  # of the data: where a network is stable or has one sign on so much, so is the plant
_SLOWEST = 0.998  # a pole beyond this may be an integrator's, which has no gain to get right
_HALVINGS = 4  # of a fluke's distance from the mean slopes
_SLIGHT = 0.1  # of the largest effect on an output: the sign of a smaller one says nothing
# Added mean square errors, over the network's own: the first is not worth more rules or more
# training, and the second is the most that believable rules are worth.
_AFFORDABLE, DEAR = 0.04, 0.2
_FREE = 0.01  # about what the weights that are saved would cost on new rows

Trial = tuple[Rules, Ints]  # with which of the original rules each began as


class Manner(NamedTuple):
    """How rules go about imitating a network."""

    # How far a conclusion's slopes may lie from the network's, in the size of its errors. Each
    # is tried in turn until the rules are believable.
    ties: tuple[float, ...]
    spacing: float  # at first, in deviations, for a lone premise
    crowding: float  # it is divided by this power of the number of rules
    n_steps: int  # for the centres and spacings
    freedom: float  # how far polishing may move a weight, in the size of the network's errors


# The first makes smooth rules easier to read. The second follows neurons, which bend more sharply.
TIDY = Manner((0.1, 0.02, 0.004), 1.5, 0.0, 6, 0.1)
FAITHFUL = Manner((0.3,), 1.8, 0.5, 12, 0.2)


class Imitation(NamedTuple):
    """A network's values and slopes on the features that it meets."""

    net: Any  # a network of either kind, over a linear path
    loop: Loop
    n_outputs: int
    samples: Samples
    slopes: Floats
    manner: Manner

    @classmethod
    def of(
        cls, net: Any, loop: Loop, n_outputs: int, X: Floats, manner: Manner = TIDY
    ) -> Imitation:
        """Evaluate a network on some of these rows."""
        X = X[covering_rows(X, _ROWS)]
        samples = Samples.of(X, net.values(X), np.ones(len(X)))
        return cls(net, loop, n_outputs, samples, net.gradients(samples.X), manner)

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
        spacing = np.linalg.norm(variation) / np.where(relevant, variation, np.inf)
        spacing *= self.manner.spacing / n_rules**self.manner.crowding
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

    def tied(self, trial: Trial, moving: bool) -> Iterator[Trial]:
        """Yield rules refitted ever more tightly, until believable; `moving` frees the premises."""
        rules, kept = trial
        floor = (_PRECISION * rules.frame.y_scale) ** 2
        for tie in self.manner.ties:
            prior = self._prior(rules, tie)
            start = rules._replace(theta=prior.mean.copy())
            objective = self.samples.objective(
                start, prior, rules.n_proportional, alpha=1.0, floor=floor, first_damping=1e-6
            )
            point = minimize(objective, 2)
            if moving:
                free = objective.resumed(point, n_free=len(rules.theta), first_damping=1.0)
                point = minimize(free, self.manner.n_steps)
            yield (rules := point.net), kept
            if self.is_believable(rules):
                return

    def as_good(self, trials: Iterator[Trial], likeness: Likeness) -> Trial | None:
        """Return the first believable trial that adds next to no error."""
        return next((own for own in trials if self._cost(own[0], likeness) < _FREE), None)

    def fewest(
        self, trials: Iterator[Trial], likeness: Likeness, moving: bool
    ) -> tuple[float, Trial]:
        """Return the first trial that is near the network, or else the nearest, after its cost."""
        judged = []
        for trial in trials:
            judged.append((self._cost(trial[0], likeness), trial))
            if judged[-1][0] < _AFFORDABLE:
                return judged[-1]
        rules, kept = min(judged, key=itemgetter(0))[1]
        prior = self._prior(rules, self.manner.freedom)._replace(mean=rules.theta.copy())
        n_free = len(rules.theta) if moving else rules.n_proportional
        polished = likeness.polished(rules, prior, n_free, _FREE)
        judged.append((self._cost(polished, likeness), (polished, kept)))
        return min(judged, key=itemgetter(0))

    def _cost(self, rules: Rules, likeness: Likeness) -> float:
        return max(likeness.distance(rules), 0) + DEAR * (not self.is_believable(rules))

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
