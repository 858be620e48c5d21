"""Fitting another library's regressor as a dynamic model's map."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing

from ._estimation.structure.selection import select_lags
from ._estimation.task import Task
from ._jit import Ints
from ._model.model import Model
from ._model.networks.foreign import Foreign
from ._records.fill import moments
from ._scalers import steps_of
from ._sklearn import Report

Options = Callable[[Ints], dict[str, Any]]  # the fit's keyword arguments, for some of a task's rows


def fit_foreign(estimator: Any, task: Task, report: Report, options: Options) -> tuple[Any, Model]:
    """Fit any regressor or pipeline one step ahead, on the complete rows."""
    selection = select_lags(task.schema, task.weighty_record, task.request, seasons=True)
    task = task.with_lags(selection.lags)
    X, Y, weight, _, rows = task.samples()
    if not task.schema.flat and not get_tags(steps_of(estimator)[-1]).target_tags.multi_output:
        estimator = MultiOutputRegressor(estimator)
    with report.passed_to(estimator):
        estimator.fit(X, Y[:, 0] if task.schema.flat else Y, **options(rows))
    known, n = moments(X, weight), X.shape[1]
    net = Foreign(estimator, np.ones(n), np.zeros(n), known.deviation)
    return estimator, task.model(net, None, known)


def route(plant: Any, weights: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """Return the keyword arguments for the fit of a `NARXRegressor`'s estimator."""
    if not weights | params:
        return {}
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(plant, "fit", **params, **weights)
        return dict(routed["estimator"]["fit"]) if "estimator" in routed else {}
    if params:
        raise TypeError(
            f"fit got {list(params)}, which only metadata routing can pass on. Turn that on "
            "with sklearn.set_config(enable_metadata_routing=True)."
        )
    last, prefix = plant.estimator, ""
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    return {prefix + name: own for name, own in weights.items()}


def for_rows(params: dict[str, Any], places: Ints, n_rows: int, rows: Ints) -> dict[str, Any]:
    """Cut the values that have one entry for each row of X; a task's rows are at `places` there."""
    return {
        name: np.asarray(own)[places[rows]] if np.shape(own)[:1] == (n_rows,) else own
        for name, own in params.items()
    }
