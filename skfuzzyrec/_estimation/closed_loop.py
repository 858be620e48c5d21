"""Records taken under feedback, where the lowest simulation error belongs to a wrong plant.

A controller's moves mirror the disturbance, so a simulation can explain the disturbance away
by the inputs. The one-step prediction error, with a noise model, has no such bias.
"""

import numpy as np

from .._model.predictor import Predictor, Wiring
from .._records.lags import Lags
from .linear import fit_linear
from .search.candidates import Candidate, Recipe, log_error
from .search.data import EstimationData
from .solver import minimize
from .starts import linear_start
from .structure.feedback import find_feedback
from .task import Task

_ROWS, _STEPS = 5000, 10  # enough to show whether a linear model is bent
_EXPLAINED_AWAY = 1.0  # a fall in the log error that is more than mending a linear model's bias
_ORDERS = (1, 2, 3)  # least squares asks for more lags than the plant has, to model the noise


def is_misled(task: Task, data: EstimationData) -> bool:
    """Tell whether there is feedback, and training for simulation would bend the plant to it."""
    schema, data = task.schema, data.excerpt(_ROWS)
    reactions = find_feedback(task.record, schema.used_inputs, schema.outputs)
    if data.is_sparse or not (strong := [own for own in reactions.values() if own.strong]):
        return False
    if any(reaction.instant for reaction in strong):
        return True
    rows, n_outputs = data.complete, len(schema.outputs)
    start = linear_start(fit_linear(data.table[rows], data.Y[rows], np.ones(rows.sum())))
    predictor = Predictor.of(start.net, Wiring.of(n_outputs, schema.wired(schema.lags)), n_outputs)
    causal = Candidate(Recipe(0), np.arange(len(data.is_input)), predictor, start)
    whole = data.windows(None)
    error = whole.variance(causal.simulate(whole.segments))
    if not np.all(error < data.Y.var(axis=0)):  # it is unstable, or the disturbance dominates
        return True
    gain = log_error(error) - log_error(minimize(causal.objective(whole), _STEPS).variance)
    return gain > _EXPLAINED_AWAY


def smaller_orders(task: Task) -> list[Lags]:
    """Return the sets of lags to try under feedback: low orders, then the task's own."""
    lags, choices = task.schema.lags, []
    for order in [*_ORDERS, len(lags.lag)]:
        own = {
            s: lags.of_signal(s)[: order if count is None else None]
            for s, count in task.request.counts.items()
        }
        choices += [own] * (own not in choices)
    return [Lags.of(own) for own in choices]
