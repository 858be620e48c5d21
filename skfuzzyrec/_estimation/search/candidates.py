"""A candidate model: how it was made, how to run and train it, and how it has done."""

from typing import Any, NamedTuple

import numpy as np

from ..._jit import Floats
from ..._model.predictor import Predictor, Wiring
from ..._model.recursion import Segments, run
from ..objective import InitialStates, Objective, Point
from ..starts import Shape, Start
from .data import Criterion, EstimationData

# Rough timings in nanoseconds: of a step's set-up, of a row, of a fed-back channel, and of
# each parameter in that channel, in each of its links, and in a matrix product.
_SET_UP, _ROW, _CHANNEL, _WEIGHT, _LINK, _PRODUCT = 4e5, 250, 60, 0.5, 0.08, 0.02
HUGE = 1e100  # stands for a divergence, and can still be squared
FIRST_DAMPING = 0.02  # for each scored step: a new network's first moves should be short


class Recipe(NamedTuple):
    """The choices that make one candidate differ from another."""

    n_states: int  # hidden ones; zero for a NARX model
    shape: Shape | None = None  # None for a linear model
    # The most that the noise model's slow part may exceed its white part by, in variance. Zero
    # is an output-error fit, and infinity a Box-Jenkins fit.
    colour: float = 0.0
    variant: int = 0  # which first guess at the hidden states, or which orders of a NARX model
    taps: int = 0  # which lags of its inputs a model with hidden states reads
    robust: bool = False  # whether rows count for less where the errors are large
    # How many times the evidence's own measure a group of weights must earn. With dozens of groups,
    # some would always earn that by chance.
    caution: float = 5.0
    one_step: bool = False  # whether it is trained on the measured past outputs


class Score(NamedTuple):
    """How a candidate does on rows that it was not trained on."""

    # The log mean square error in each block: of the plant model at the horizon of its use, and of
    # the prediction one step ahead, with the best noise model.
    plant: Floats
    one_step: Floats
    seen: float  # the log one-step error on the rows that it was trained on
    stressed: Floats  # its outputs under stress, in their measured ranges from their means
    lingers: bool  # whether it has a mode that is too slow for the record to show

    @property
    def reach(self) -> float:
        """How far it goes under stress."""
        return float(np.abs(self.stressed).max())


class Candidate(NamedTuple):
    """A predictor in training."""

    recipe: Recipe
    data: EstimationData  # with its own lags
    predictor: Predictor
    start: Start
    initial: InitialStates | None = None  # of the data's segments; None without hidden states
    score: Any = None  # a `Score`, once it has been judged
    losses: tuple[float, ...] = ()  # half the mean square training error after each step
    work: float = 0.0  # spent on it since it was last judged, in the units of `step_cost`
    damping: float | None = None  # where the solver left off
    lineage: int = 0  # is shared with the candidates that it went on from
    is_trained: bool = False
    is_settled: bool = False  # whether more steps would gain nothing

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
        options: dict[str, Any] = {
            "n_free": start.n_free,
            "alpha": start.alpha,
            "first_damping": self.damping or FIRST_DAMPING * criterion.weight.sum(),
        }
        return Objective(
            predictor, start.prior, *criterion, initial=self.initial, **options | changes
        )

    def at(self, point: Point) -> Candidate:
        """Return it with the parameters that training has reached."""
        noise = point.noise if point.noise.order else self.predictor.noise
        predictor = self.predictor._replace(net=point.net, noise=noise)
        return self._replace(predictor=predictor, initial=point.initial)

    def starting(self, states: Floats) -> Candidate:
        """Return it for other segments, which start in these plant states."""
        if self.initial is None:
            return self
        center, directions = self.initial.mean[0], self.initial.directions
        offsets = (states - center) / directions.diagonal()
        return self._replace(initial=InitialStates(center + 0 * states, directions, offsets))

    def moved_to(self, data: EstimationData) -> Candidate:
        """Return it on other rows, or other dead times. Each segment starts from its old course."""
        moved = self._replace(data=data, score=None, is_settled=False)
        if not self.initial:
            return moved
        return moved.starting(self.course(data)[1][data.starts])

    def predict(self, segments: Segments, visited: Floats | None = None) -> Floats:
        """Run it on segments over its own lags. Without measurements, that is the plant alone."""
        predictor = self.predictor if len(segments.measured) else self.predictor.muted()
        states = predictor.blank_states(segments.n_segments)
        if self.initial:
            states[:, : predictor.n_plant] = self.initial.values
        return run(predictor, segments, states, visited)

    def course(self, data: EstimationData | None = None) -> tuple[Floats, Floats]:
        """Return its free run and its state before each row, or those nearest `data`'s rows."""
        visited = np.empty((len(self.data.Y), self.predictor.n_plant))
        outputs = self.predict(self.data.windows(None).segments, visited)
        if data is None:
            return outputs, visited
        nearest = np.minimum(np.searchsorted(self.data.rows, data.rows), len(outputs) - 1)
        return outputs[nearest], visited[nearest]

    def features(self, segments: Segments | None = None) -> Floats:
        """Return what its map is given in a free run, by default its own, while that is finite."""
        wiring, segments = self.predictor.wiring, segments or self.data.windows(None).segments
        features = np.pad(segments.table, [(0, 0), (0, self.predictor.n_hidden)])
        self.predict(segments, visited := np.empty((len(features), self.predictor.n_plant)))
        fed = visited[:, wiring.slots]
        features[:, wiring.features] = np.where(np.isnan(fed), features[:, wiring.features], fed)
        return features[(np.abs(features) < HUGE).all(axis=1)]

    def with_net(self, net: Any) -> Candidate:
        """Return it with another map."""
        return self._replace(predictor=self.predictor._replace(net=net))

    def step_cost(self, n_rows: int | None = None) -> float:
        """Return the work of one Newton step, by default on all its rows, in about nanoseconds.

        A count, not a clock, so that a fit gives the same model on every machine.
        """
        predictor, size = self.predictor, self.start.n_free
        n_channels, n_fed = len(predictor.wiring.bounds) - 1, len(predictor.wiring.features)
        recursion = n_channels * (_CHANNEL + size * (_WEIGHT + _LINK * n_fed))
        per_row = _ROW + recursion + predictor.n_outputs * (size + _PRODUCT * size**2)
        return _SET_UP + (n_rows or len(self.data.Y)) * per_row + _PRODUCT * size**3


def log_error(variance: Floats) -> float:
    """Return the mean over outputs of the log mean square error."""
    return float(np.log(variance + np.finfo(float).tiny).mean())


def finite(values: Floats) -> Floats:
    """Return values with any divergence as a huge number."""
    return np.fmin(np.maximum(values, -HUGE), HUGE)
