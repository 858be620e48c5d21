"""Adding the noise network to a plant model, and choosing its order."""

from typing import NamedTuple

import numpy as np

from ..._model.noise import MAX_WEIGHTS, blank_noise
from ..._records.overwriting import REACH
from ..objective import NEAR_DAMPING, Objective, Point
from ..solver import minimize, promised_gain

_MAX_AUTO_ORDER = 3  # the tensor product doubles with each order
_ROWS_PER_WEIGHT = 10  # fewer cannot tell colour from chance
_TRIAL_STEPS = 6  # enough to tell whether an order pays


class NoiseShape(NamedTuple):
    """The noise network that is asked for."""

    order: int | None  # None to choose it
    degree: int
    n_knots: int

    def size(self, order: int) -> int:
        """Return the number of weights an output has at this order."""
        return int(self.n_knots + self.degree - 1) ** int(order)

    def check(self) -> None:
        """Refuse a tensor product that is too large to train."""
        if self.size(min(self.order or 0, 64)) > MAX_WEIGHTS:
            raise ValueError(
                f"The noise network would have {self.size(1)}**{self.order} weights, and the limit "
                f"is {MAX_WEIGHTS}. Lower noise_order, noise_knots or noise_degree."
            )


def add_noise(objective: Objective, point: Point, shape: NoiseShape) -> Objective:
    """Return the objective with a noise network, starting from a point without one.

    An order is taken if one Newton step promises more than the Bayesian information
    criterion charges for its weights.
    """
    reach = REACH * np.sqrt(point.variance)

    def widened(order: int) -> Objective:
        noise = blank_noise(order, shape.degree, shape.n_knots, reach)
        if point.noise.order:  # the bases sum to one, so repeating the weights keeps g
            noise.theta[:] = point.noise.theta.repeat(shape.size(order - point.noise.order), axis=1)
        return objective.resumed(
            point, predictor=point.predictor._replace(noise=noise), first_damping=NEAR_DAMPING
        )

    if shape.order is not None:
        return widened(shape.order) if shape.order else objective.resumed(point)
    for order in range(1, _MAX_AUTO_ORDER + 1):
        added = (shape.size(order) - shape.size(point.noise.order)) * len(reach)
        if shape.size(order) > min(MAX_WEIGHTS, objective.n_scored / _ROWS_PER_WEIGHT):
            break
        wider = widened(order)
        start = wider.at(wider.start)
        price = added * np.log(objective.n_scored) + 2
        if promised_gain(wider, start) > price:
            trained = minimize(wider, _TRIAL_STEPS)
            if trained.loss < start.loss - price:
                point = trained
    return objective.resumed(point)
