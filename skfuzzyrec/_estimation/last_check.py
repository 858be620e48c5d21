"""The last check: a finished model is run on its own record, as a user would run it.

The judge saw a network with fitted initial states. Since then it has got a disturbance model, a
filter for its first state, perhaps other rules, and others to take the median with.
"""

import numpy as np

from .._model.model import Model
from .._model.prediction import ahead, judged
from .._records.record import Record
from .search.candidates import log_error
from .task import Task

_FEWEST_ROWS, _STEPS = 20_000, 10**7  # of the record, and of the recursion: about a second
_RESTARTS = 4  # of a free run, so that the filter is tried all over the record
_CLEARLY = 1.0  # a rise in the log error that neither a drift nor the initial state accounts for


def run_error(model: Model, task: Task, horizon: int | None) -> float:
    """Return the log error at the horizon, on as much of the record as is quick to run."""
    task = task.excerpt(max(_FEWEST_ROWS, _STEPS // horizon) if horizon else _FEWEST_ROWS)
    record, length = task.record, max(len(task.Y) // _RESTARTS, _RESTARTS * model.warm_up, 1)
    if horizon is None:
        record = Record(record.signals, np.flatnonzero(record.depth % length == 0))
    rows = judged(model, record, horizon and 1, measured=False)[:, None] & ~np.isnan(task.Y)
    squares = np.nan_to_num(
        (ahead(model, record, horizon) - task.Y) ** 2, nan=np.inf, posinf=np.inf
    )
    return log_error(np.sum(task.weight[:, None] * squares, axis=0, where=rows))


def passes(model: Model, rival: Model, task: Task, horizon: int | None, feedback: bool) -> bool:
    """Tell whether a model stays finite where a linear rival does, and is not clearly worse.

    Under feedback a worse free run can belong to the truer plant, so it only has to stay finite.
    """
    rival = rival._replace(warm_up=max(rival.warm_up, model.warm_up))
    own = run_error(model._replace(warm_up=rival.warm_up), task, horizon)
    limit = run_error(rival, task, horizon) + _CLEARLY
    return limit == np.inf or own < (np.inf if feedback else limit)
