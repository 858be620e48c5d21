"""One report on whether a fitted model can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._correlation import CorrelationTest, late_input_test, residual_tests
from ._estimation.linear import fit_linear
from ._estimation.starts import linear_start
from ._estimation.structure.dead_times import Scan
from ._estimation.structure.feedback import find_reacting
from ._jit import Floats
from ._model.member import Member
from ._model.model import Model
from ._model.prediction import ahead, free_origins, judged
from ._model.predictor import Predictor, Wiring
from ._records.fill import complete_rows
from ._records.lags import Lags
from ._records.record import History, Record
from ._records.tables import Table, read_target
from ._view import View, view_of

__all__ = ["CorrelationTest", "ValidationReport", "validate"]

_FAULTS = {
    "whiteness": "{output}: the residuals are not white. That alone does a simulation no harm.",
    "input": "{output}: the residuals still depend on {inputs}. Try more lags or another delay.",
    "nonlinearity": "{output}: the residuals show a missed nonlinear effect of {inputs}.",
}
_FEEDBACK = (
    "Feedback was found: the outputs move {}. A disturbance then shows in a free run\n"
    "even of the true plant, so judge the model by its shorter horizons."
)
_LEVEL = 0.05  # the share of records on which a sound model fails some test
_MARGIN = 0.05  # by which an error must be lower to count as better
_SCANNED_ROWS = 20_000


@dataclass(frozen=True)
class ValidationReport:
    """Errors by horizon and tests on the residuals. ``print`` gives the verdict in words.

    Attributes
    ----------
    outputs : list of str
        The outputs' names.
    horizons : list of int or None
        The horizons; None is a free run.
    rmse, persistence_rmse, linear_rmse : ndarray of shape (n_horizons, n_outputs)
        The errors of the model, of repeating the last measured value, and of a linear ARX
        model with the same lags. Infinite after a divergence.
    residuals : ndarray of shape (n_samples, n_outputs)
        The one-step errors; NaN where there are none.
    tests : list of CorrelationTest
        The tests on them.
    feedback : list of str
        The inputs that react to the outputs, as a controller's do.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.datasets import make_chan
    >>> from skfuzzyrec.diagnostics import validate
    >>> record = make_chan(random_state=0).record
    >>> validate(NARXRegressor().fit(record), record, horizons=[1, 5]).to_frame().shape
    (2, 3)
    """

    outputs: list[str]
    horizons: list[int | None]
    rmse: Floats
    persistence_rmse: Floats
    linear_rmse: Floats
    residuals: Floats
    tests: list[CorrelationTest]
    feedback: list[str] = field(default_factory=list)

    @property
    def threshold(self) -> float:
        """The p-value below which a test fails, so that 95% of sound models pass all."""
        return _LEVEL / max(len(self.tests), 1)

    @property
    def failed(self) -> list[CorrelationTest]:
        """The tests that fail."""
        return [test for test in self.tests if test.pvalue < self.threshold]

    @property
    def verdict(self) -> str:
        """The findings in plain words."""
        lines = []
        for o, output in enumerate(self.outputs):
            ours = self.rmse[:, o]
            if np.isinf(ours).any():
                lines.append(f"{output}: the model diverges {self._at(np.isinf(ours))}.")
            for rival, errors in (
                ("repeating the last value", self.persistence_rmse),
                ("linear ARX", self.linear_rmse),
            ):
                wins = ours < (1 - _MARGIN) * errors[:, o]
                if not wins.any():
                    lines.append(f"{output}: no skill over {rival}.")
                else:
                    lines.append(f"{output}: better than {rival} {self._at(wins)}.")
        if self.feedback:
            lines.append(_FEEDBACK.format(", ".join(self.feedback)))
        faults: dict[tuple[str, str], dict[str, None]] = {}
        for test in sorted(self.failed, key=lambda test: test.pvalue):
            faults.setdefault((test.output, test.kind), {})[test.input or "its own past"] = None
        for (output, kind), inputs in faults.items():
            lines.append(_FAULTS[kind].format(output=output, inputs=", ".join(inputs)))
        return "\n".join(lines if faults else [*lines, "The residuals show no fault."])

    def to_frame(self) -> Any:
        """Return the errors as a pandas table, with a row for each output and horizon."""
        import pandas as pd

        index = pd.MultiIndex.from_product(
            [self.outputs, map(_label, self.horizons)], names=["output", "horizon"]
        )
        return pd.DataFrame(
            {name: errors.T.ravel() for name, errors in self._columns.items()}, index
        )

    def __str__(self) -> str:
        lines = []
        for o, output in enumerate(self.outputs):
            lines += [
                f"RMSE of {output}",
                f"{'horizon':>10}" + "".join(f"{name:>12}" for name in self._columns),
            ]
            for h, horizon in enumerate(self.horizons):
                lines.append(
                    f"{_label(horizon):>10}"
                    + "".join(f"{e[h, o]:12.4g}" for e in self._columns.values())
                )
            for test in (test for test in self.tests if test.output == output):
                fails = any(test is failed for failed in self.failed)
                lines.append(f"  {'FAIL' if fails else 'pass'}  p = {test.pvalue:<9.2g}{test.name}")
            lines.append("")
        lines.append(
            f"A test fails below p = {self.threshold:.2g}. Better is an error at least "
            f"{_MARGIN:.0%} lower."
        )
        return "\n".join([*lines, self.verdict])

    @property
    def _columns(self) -> dict[str, Floats]:
        return {
            "model": self.rmse,
            "last value": self.persistence_rmse,
            "linear ARX": self.linear_rmse,
        }

    def _at(self, chosen: np.ndarray) -> str:
        if chosen.all() and len(chosen) > 1:
            return "at every horizon"
        return "at horizon " + ", ".join(
            _label(h) for h, on in zip(self.horizons, chosen, strict=True) if on
        )


def _label(horizon: int | None) -> str:
    return "free run" if horizon is None else str(horizon)


def validate(
    model: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    train: ArrayLike | None = None,
    horizons: Sequence[int | None] = (1, 5, 20, None),
    n_lags: int = 20,
) -> ValidationReport:
    """Check a fitted model on a record.

    Parameters
    ----------
    model : estimator
        A fitted regressor, Pipeline or `NARXRegressor`.
    X : array-like or DataFrame
        A record, best one that the model was not trained on.
    y : array-like, default=None
        The targets. Only a model without an embedding needs them; it is judged one step
        ahead, with its rows taken as consecutive.
    train : array-like or DataFrame, default=None
        The record to fit the linear ARX rival on. If None it is `X`, which flatters the rival.
    horizons : sequence of int or None, default=(1, 5, 20, None)
        The horizons to compare at; None is a free run. Any that `X` is too short for is left out.
    n_lags : int, default=20
        The number of lags in each correlation test; at most a quarter of the residuals.

    Returns
    -------
    ValidationReport

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.datasets import make_chan
    >>> from skfuzzyrec.diagnostics import validate
    >>> plant = NARXRegressor().fit(make_chan(random_state=0).record)
    >>> print(validate(plant, make_chan(random_state=1).record, horizons=[1, 5]).verdict)
    x0: better than repeating the last value at every horizon.
    x0: better than linear ARX at every horizon.
    The residuals show no fault.
    """
    view = view_of(model)
    if view.model is None:
        return _validate_rows(view, X, y, n_lags)
    dynamic, record = view.dynamic(), view.read(X)[1]
    schema = dynamic.schema
    rival = _linear_arx(dynamic, record if train is None else view.read(train)[1])
    Y = record.signals[:, schema.outputs]
    afresh = record._replace(histories={r: History(h.signals) for r, h in record.histories.items()})
    kept, errors = [], []
    for horizon in horizons:
        rows = np.flatnonzero(judged(dynamic, record, horizon))
        if len(rows):
            back = (
                horizon
                or rows
                - np.maximum(free_origins(dynamic, record) - 1, record.starts)[record.run_of(rows)]
            )
            predictions = (
                ahead(dynamic, record, horizon)[rows],
                _held(Y)[rows - back],
                ahead(rival, afresh, horizon)[rows],
            )
            kept.append(horizon)
            errors.append([_rmse(Y[rows] - predicted) for predicted in predictions])
    residuals = np.where(judged(dynamic, record, 1)[:, None], Y - ahead(dynamic, record, 1), np.nan)
    inputs = {str(schema.labels[s]): record.signals[:, s] for s in schema.inputs}
    tests = _tests(
        view.outputs, Y, residuals, inputs, record.starts, n_lags, int(schema.lags.lag.min() > 0)
    )
    ours, held, linear = np.moveaxis(np.reshape(errors, (len(kept), 3, Y.shape[1])), 1, 0)
    tests += _late_tests(dynamic, record, residuals, view.outputs, n_lags)
    used = schema.used_inputs.tolist()
    reacting = find_reacting(record.holding(schema.inputs), used, schema.outputs)
    feedback = [str(schema.labels[s]) for s in sorted(reacting)]
    residuals = record.restored(residuals)
    return ValidationReport(view.outputs, kept, ours, held, linear, residuals, tests, feedback)


def _late_tests(
    model: Model, record: Record, residuals: Floats, names: list[str], n_lags: int
) -> list[CorrelationTest]:
    """Test the residuals around any longer dead time at which they still depend on an input."""
    schema, tests = model.schema, []
    for name, e in zip(names, residuals.T, strict=True):
        signals = np.column_stack([e, record.signals[:, schema.inputs]])
        own = Record(signals, record.starts).excerpt(_SCANNED_ROWS, 2)
        output = np.zeros(1, np.int64)
        if not Scan.is_possible(own, output) or not np.nanstd(e) > 1e-9 * model.spread.min():
            continue
        scan = Scan(own, output, Scan.limit_of(own))
        for s, found in scan.significant(dict.fromkeys(range(1, signals.shape[1]), 1)).items():
            if found.best > n_lags:
                label = str(schema.labels[schema.inputs[s - 1]])
                lags = found.best + np.arange(n_lags) - 1
                tests.append(late_input_test(name, label, e, signals[:, s], lags[lags < len(e)]))
    return tests


def _validate_rows(view: View, X: Any, y: Any, n_lags: int) -> ValidationReport:
    table = Table(X)
    features, Y = table.floats(), read_target(y, table)[0]
    complete = complete_rows(features, Y)
    residuals = np.where(complete[:, None], Y - view.estimator.predict(X).reshape(Y.shape), np.nan)
    outputs = (
        view.outputs if len(view.outputs) == Y.shape[1] else [f"y{o}" for o in range(Y.shape[1])]
    )
    inputs = dict(zip(view.features, features.T, strict=True))
    tests = _tests(outputs, Y, residuals, inputs, np.zeros(1, np.int64), n_lags, 0)
    features, Y = features[complete], Y[complete]
    linear = linear_start(fit_linear(features, Y, np.ones(len(Y)))).net.values(features)
    ours, held, rival = (
        _rmse(e)[None] for e in (residuals[complete], np.diff(Y, axis=0), Y - linear)
    )
    return ValidationReport(outputs, [1], ours, held, rival, residuals, tests)


def _tests(
    outputs: list[str],
    Y: Floats,
    residuals: Floats,
    inputs: dict[str, Floats],
    starts: Any,
    n_lags: int,
    first: int,
) -> list[CorrelationTest]:
    n = int(np.count_nonzero(~np.isnan(residuals[:, 0])))
    if n < 8 or n_lags < 1:
        raise ValueError(f"Validation needs at least 8 residuals and 1 lag; got {n} and {n_lags}.")
    n_lags = min(n_lags, n // 4)

    def spaced(x: Floats) -> Floats:  # so that no correlation spans two runs
        return np.insert(x, np.repeat(starts[1:], n_lags), np.nan)

    inputs = {name: spaced(u) for name, u in inputs.items()}
    return [
        test
        for name, y, e in zip(outputs, Y.T, residuals.T, strict=True)
        for test in residual_tests(name, spaced(e), np.nanstd(y), inputs, n_lags, first)
    ]


def _linear_arx(model: Model, record: Record) -> Model:
    """Return the least-squares rival: on the model's lags, or an ARX model of its order."""
    schema, order = model.schema, max(member.predictor.n_hidden for member in model.members)
    if order:
        order = min(order, model.warm_up - schema.lags.longest)
        own = {s: schema.lags.of_signal(s) or [1] for s in [*schema.outputs, *schema.used_inputs]}
        schema = schema._replace(
            lags=Lags.of({s: sorted({*own[s], *range(own[s][0], own[s][0] + order)}) for s in own})
        )
    X, Y = schema.lags.table(record.signals, record.starts), record.signals[:, schema.outputs]
    rows = complete_rows(X, Y)
    if not rows.any():
        raise ValueError(f"No row of the record has {schema.lags.longest} samples of history.")
    linear = fit_linear(X[rows], Y[rows], np.ones(rows.sum()))
    wiring = Wiring.of(Y.shape[1], schema.lags.feedback(schema.outputs))
    predictor = Predictor.of(linear_start(linear).net, wiring, Y.shape[1])
    rival = Model.of_lags(schema, Member(schema.lags, linear.moments, predictor))
    return rival._replace(warm_up=model.warm_up)


def _held(Y: Floats) -> Floats:
    """Return the outputs with each missing one replaced by the last before it."""
    rows = np.maximum.accumulate(np.where(np.isnan(Y), 0, np.arange(len(Y))[:, None]), axis=0)
    return np.take_along_axis(Y, rows, axis=0)


def _rmse(errors: Floats) -> Floats:
    return np.nan_to_num(np.sqrt(np.mean(errors**2, axis=0)), nan=np.inf, posinf=np.inf)
