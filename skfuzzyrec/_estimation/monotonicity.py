"""Giving a model's steady-state gains their known signs, all over the inputs' range.

A member that lacks them is refitted by the penalty method, from its own weights as the prior.
A median of members keeps the signs that they share.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import qmc

from .._jit import Floats, Ints
from .._model.member import Member
from .._model.model import Model
from .._model.predictor import NO_LIMITS, Predictor, Wiring
from .._model.recursion import Segments
from .._model.sensitivity import sensitivities
from .._model.settling import Settling
from .objective import InitialStates, Objective, Point, Quadratic
from .refitting import refitting
from .search.data import EstimationData
from .solver import minimize
from .task import Task

_ROWS, _WINDOW = 5000, 200  # of the record, and of its free runs, for the refit
# Operating points: checked in a round, and at most added to the penalty.
_CHECKED, _ADDED = 1024, 128
_OVERHANG = 0.1  # of the points lie beyond each end of a range, and are moved on to that end
_NUDGE = 1e-3  # of an input's range, for a finite difference
# A gain is in the output's deviations over the input's range. Asking a little more than zero
# keeps its sign between the points.
_MARGIN = 0.02
_STRENGTHS = (3.0, 10.0, 30.0, 100.0, 300.0, 1e3, 3e3, 1e4)  # of the penalty, a round each
_STEPS = 8  # in a round
_BY_POINT = "inputs", "channels", "moved", "signs"


class _Gains(NamedTuple):
    """The signed gains that are known, at some operating points of a member."""

    settling: Settling
    inputs: Floats  # (n_points, n_inputs)
    channels: Floats  # near the equilibria there
    moved: Ints  # for each point, the input that is nudged
    signs: Floats  # (n_points, n_outputs): over the outputs' deviations; zero for a free gain
    ranges: Floats

    def take(self, points: Ints) -> _Gains:
        return self._replace(**{name: getattr(self, name)[points] for name in _BY_POINT})

    def joined(self, other: _Gains) -> _Gains:
        parts: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in _BY_POINT
        }
        return self._replace(**parts)

    def ends(self, net: Any) -> tuple[Settling, Floats, Floats, np.ndarray]:
        """Return a network's settling, its features and outputs either side, and which count."""
        settling = self.settling._replace(plant=self.settling.plant._replace(net=_uncarried(net)))
        nudge = np.eye(len(self.ranges))[self.moved] * self.ranges * _NUDGE / 2
        inputs = np.vstack([self.inputs - nudge, self.inputs + nudge])
        channels, found = settling.balanced(inputs, np.tile(self.channels, (2, 1)))
        Y = channels[:, : self.signs.shape[1]].reshape(2, *self.signs.shape)
        counts = found.reshape(2, -1, 1).all(axis=0) & (self.signs != 0) & (Y[0] != Y[1])
        return settling, settling.features(inputs, channels), Y, counts

    def shortfalls(self, net: Any) -> Floats:
        """Return by how much each gain misses the margin."""
        _, _, Y, counts = self.ends(net)
        return np.maximum(_MARGIN - self.signs * (Y[1] - Y[0]) / _NUDGE, 0) * counts

    def slopes(self, net: Any, n_free: int) -> Floats:
        """Return the gains' derivatives in the weights, by the implicit function theorem."""
        settling, X, Y, _ = self.ends(net)
        n_channels, rows = self.channels.shape[1], np.arange(len(X))
        static = Predictor.of(settling.plant.net, Wiring.of(n_channels), n_channels)
        pushes, nothing = np.empty((len(X), n_channels, n_free)), np.zeros((len(X), 0))
        segments = Segments(X, rows, rows, len(X))
        for steps, block in sensitivities(static, segments, nothing, nothing[:0], n_free):
            pushes[steps] = block
        moves = settling.loop.settled(settling.plant.gradients(X), pushes)[:, : Y.shape[2]]
        return self.signs[..., None] * np.diff(moves.reshape(*Y.shape, n_free), axis=0)[0] / _NUDGE


@dataclass
class _Penalized(Objective):
    """An objective with a penalty on gains that fall short."""

    gains: Any = None
    strength: float = 1.0

    def at(self, offsets: Floats, initial: InitialStates | None = None) -> Point:
        point = super().at(offsets, initial)
        if point.loss == np.inf:
            return point
        penalty = np.sum((self.strength * self.gains.shortfalls(point.net)) ** 2)
        return point._replace(loss=point.loss + float(penalty))

    def quadratic(self, point: Point, near: bool = True) -> Quadratic:
        hessian, descent, initial = super().quadratic(point, near)
        short = self.gains.shortfalls(point.net)
        points = np.flatnonzero(short.any(axis=1))
        if len(points):
            slopes = self.gains.take(points).slopes(point.net, self.n_free)[short[points] > 0]
            slopes *= self.strength * self.prior.spread[: self.n_free]
            hessian += slopes.T @ slopes
            descent += self.strength * short[short > 0] @ slopes
        return Quadratic(hessian, descent, initial)


def with_signs(model: Model, task: Task, horizon: int | None) -> Model:
    """Return the model with its members' gains put right."""
    schema = model.schema
    U = task.record.signals[:, schema.inputs]
    signs = task.physics.signs / model.spread[:, None] * np.isin(schema.inputs, schema.used_inputs)
    if not signs.any():
        return model
    box = np.nan_to_num([np.fmin.reduce(U), np.fmax.reduce(U)])
    data = task.with_lags(schema.lags).estimation_data().excerpt(_ROWS)

    def corrected(member: Member) -> Predictor:
        own = data.with_lags(member.lags)
        net = _constrained(model, member, _fit_to_record(member, own, horizon), box, signs)
        return member.predictor._replace(net=net)

    return model.with_predictors(map(corrected, model.members))


def _fit_to_record(member: Member, data: EstimationData, horizon: int | None) -> Objective:
    """Return the objective of refitting the plant model, on free runs if it can make them."""
    for length in [None] if member.prior else [horizon or _WINDOW, 1]:
        objective = refitting(member, member.predictor.muted(), data.windows(length), alpha=1.0)
        point = objective.at(objective.start)
        if np.all(point.variance < data.Y.var(axis=0)):  # else it is unstable, or drifts
            break
    return objective


def _constrained(model: Model, member: Member, fit: Objective, box: Floats, signs: Floats) -> Any:
    """Return a network that has the signs at fresh points; if need be, a linear one."""
    sampler = qmc.Sobol(box.shape[1], seed=0)
    straight = fit.net._replace(theta=fit.net.theta.copy())
    straight.blocks().weights[:] = 0
    settings = {own.name: getattr(fit, own.name) for own in fields(fit) if own.init}
    n_linear = straight.blocks().linear.size if straight.n_linear else fit.n_free
    for net, n_free in (fit.net, fit.n_free), (straight, n_linear):
        settings |= {"predictor": fit.predictor._replace(net=net), "n_free": n_free}
        objective = _Penalized(**settings)
        for strength in _STRENGTHS:
            gains = _gains(model, member, objective.net, box, signs, sampler.random(_CHECKED))
            short = gains.shortfalls(objective.net).max(axis=1)
            if short.max() < (_MARGIN / 2 if objective.gains else _MARGIN):
                return objective.net
            worst = gains.take(np.argsort(-short)[: min(_ADDED, np.count_nonzero(short))])
            some = worst.joined(objective.gains or gains.take(np.arange(_ADDED)))
            objective = replace(objective, gains=some, strength=strength)
            objective = objective.resumed(minimize(objective, _STEPS, 0.0))
    raise ValueError("No model with the signs of monotonic_cst fits this record. Check them.")


def _gains(
    model: Model, member: Member, net: Any, box: Floats, signs: Floats, points: Floats
) -> _Gains:
    """Return the known gains at points of the unit cube, which stands for the inputs' range."""
    limits = NO_LIMITS if len(net.frame.carry) else member.predictor.limits
    plant = member.predictor.muted()._replace(net=_uncarried(net), limits=limits)
    settling, ranges = Settling(plant, model.loop(member)), box[1] - box[0]
    inputs = box[0] + ranges * np.clip(points * (1 + 2 * _OVERHANG) - _OVERHANG, 0, 1)
    channels = settling.approached(inputs, np.tile(net.frame.y_center, (len(inputs), 1)))
    known = np.flatnonzero(signs.any(axis=0))
    moved, at = known.repeat(len(inputs)), np.tile(np.arange(len(inputs)), len(known))
    return _Gains(settling, inputs[at], channels[at], moved, signs.T[moved], ranges)


def _uncarried(net: Any) -> Any:
    """Return a network without its integration, so that an integrator's rate has the sign."""
    return net._replace(frame=net.frame._replace(carry=net.frame.carry[:0, :0].copy()))
