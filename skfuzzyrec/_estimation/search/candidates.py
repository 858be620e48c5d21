"""A candidate model: how it was made, how to run and train it, and how it has done."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._jit import Floats, Ints
from ..._model.predictor import Predictor, Wiring
from ..._model.recursion import Segments, run
from ..objective import InitialStates, Objective, Point
from ..solver import minimize
from ..starts import Shape, Start
from .data import Criterion, EstimationData

# Rough timings in nanoseconds: of a step's set-up, of a row, of a fed-back channel, and of
# each parameter in that channel, in each of its links, and in a matrix product.
_SET_UP, _ROW, _CHANNEL, _WEIGHT, _LINK, _PRODUCT = 4e5, 250, 60, 0.5, 0.08, 0.02
HUGE = 1e100  # stands for a divergence, and can still be squared
_FIRST_DAMPING = 0.02  # for each scored step: a new network's first moves should be short
_STATE_STEPS = 4  # Newton steps that fit initial states alone
_SEEN_SHARE = 0.25  # the training error tells a sound fit from a lucky one
_IN_FULL = 1e-300  # keeps the logarithm of an exact fit's error finite


class Recipe(NamedTuple):
    """The choices that make one candidate differ from another."""

    n_states: int  # hidden ones; zero for a NARX model
    lags: int = 0  # which of the sets of lags that are on offer for such a model
    realization: int = 0  # which first guess at the hidden states
    # The steps over which training lets errors build up; None for whole segments. Less
    # keeps a drift, or an integrator's piled-up error, from being learnt by heart.
    memory: int | None = None
    shape: Shape | None = None  # None for a linear model


class Candidate(NamedTuple):
    """A predictor in training."""

    recipe: Recipe
    places: Ints  # its lags, among those of the estimation data
    predictor: Predictor
    start: Start
    initial: InitialStates | None = None  # of the data's segments; None without hidden states
    held_out: float = np.inf  # log mean square errors, averaged over the outputs
    seen: float = np.inf
    losses: tuple[float, ...] = ()  # half the mean square training error after each step
    work: float = 0.0  # spent on it so far, in the units of `step_cost`

    @property
    def merit(self) -> float:
        """Lower is better."""
        return self.held_out + _SEEN_SHARE * self.seen

    @property
    def trained(self) -> Start:
        """Its start, with the network as it is now."""
        return self.start._replace(net=self.predictor.net)

    def objective(self, criterion: Criterion, **changes: Any) -> Objective:
        """Return the objective of training it on a criterion over its own lags."""
        predictor, segments, start = self.predictor, criterion.segments, self.start
        if not len(segments.measured):
            predictor = predictor.muted()
        if segments.n_segments == len(segments.rows) and not self.initial:  # nothing is fed back
            predictor = predictor._replace(wiring=Wiring.of(predictor.n_outputs))
        options = {
            "n_free": start.n_free,
            "alpha": start.alpha,
            "first_damping": _FIRST_DAMPING * criterion.weight.sum(),
        }
        return Objective(
            predictor, start.prior, *criterion, initial=self.initial, **options | changes
        )

    def at(self, point: Point) -> "Candidate":
        """Return it with the parameters that training has reached."""
        noise = point.noise if point.noise.order else self.predictor.noise
        predictor = self.predictor._replace(net=point.net, noise=noise)
        return self._replace(predictor=predictor, initial=point.initial)

    def after_step(self, variance: Floats) -> "Candidate":
        """Return it with one more point on its loss curve."""
        return self._replace(losses=(*self.losses, 0.5 * float(variance.mean())))

    def starting(self, states: Floats) -> "Candidate":
        """Return it for other segments, which start near these plant states."""
        if self.initial is None:
            return self
        center, directions = self.initial.mean[0], self.initial.directions
        offsets = np.linalg.lstsq(directions, (states - center).T)[0].T
        return self._replace(initial=InitialStates(center + 0 * states, directions, offsets))

    def moved_to(self, criterion: Criterion) -> "Candidate":
        """Return it with its initial states fitted to other segments."""
        if self.initial is None:
            return self
        fresh = self.starting(np.tile(self.initial.mean[0], (criterion.segments.n_segments, 1)))
        objective = replace(fresh.objective(criterion, n_free=0), first_damping=1.0)
        return fresh._replace(initial=minimize(objective, _STATE_STEPS).initial)

    def simulate(self, segments: Segments, visited: Floats | None = None) -> Floats:
        """Run the plant free on segments over its own lags, from its own initial states."""
        plant = self.predictor.muted()
        states = self.initial.values if self.initial else plant.blank_states(segments.n_segments)
        return run(plant, segments, states, visited)

    def trajectory(self, data: EstimationData) -> tuple[Floats, Floats]:
        """Return its free run on data with all the lags, and the plant's state before each row."""
        visited = np.empty((len(data.Y), self.predictor.n_plant))
        return self.simulate(data.columns(self.places).windows(None).segments, visited), visited

    def features(self, data: EstimationData) -> Floats:
        """Return what its map is given in that run, as long as it stays finite."""
        wiring, table = self.predictor.wiring, data.columns(self.places).table
        features = np.pad(table, [(0, 0), (0, self.predictor.n_hidden)])
        fed = self.trajectory(data)[1][:, wiring.slots]
        features[:, wiring.features] = np.where(np.isnan(fed), features[:, wiring.features], fed)
        return features[(np.abs(features) < HUGE).all(axis=1)]

    def with_net(self, net: Any) -> "Candidate":
        """Return it with another map."""
        return self._replace(predictor=self.predictor._replace(net=net))

    def step_cost(self, n_rows: int) -> float:
        """Return the work of one Newton step, in about nanoseconds.

        A count, not a clock, so that a fit gives the same model on every machine.
        """
        predictor, size = self.predictor, self.start.n_free
        n_channels, n_fed = len(predictor.wiring.bounds) - 1, len(predictor.wiring.features)
        recursion = n_channels * (_CHANNEL + size * (_WEIGHT + _LINK * n_fed))
        per_row = _ROW + recursion + predictor.n_outputs * (size + _PRODUCT * size**2)
        return _SET_UP + n_rows * per_row + _PRODUCT * size**3


def log_error(variance: Floats) -> float:
    """Return the mean over outputs of the log mean square error."""
    return float(np.log(variance + _IN_FULL).mean())


def tamed(values: Floats) -> Floats:
    """Return values with any divergence as a huge number."""
    return np.nan_to_num(np.clip(values, -HUGE, HUGE), nan=HUGE)
