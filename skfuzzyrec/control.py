"""Steady states, responses, linear models and rollouts, for controller design."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import signal

from ._jit import Floats
from ._model.equilibrium import equilibrium, integrates, nearest_rest
from ._model.forecasting import last_history
from ._model.linearization import StateSpace, linearized
from ._model.median import median, middle
from ._model.model import Model
from ._model.prediction import run_free
from ._model.reduction import reduced
from ._records.categories import coded_labels, indicators
from ._records.schema import Schema
from ._rollouts import Rollouts
from ._view import view_of

__all__ = [
    "FrequencyResponse",
    "Rollouts",
    "SteadyState",
    "StepResponse",
    "frequency_response",
    "initial_state",
    "jacobian",
    "linearize",
    "steady_state",
    "step_response",
]

_N_FREQUENCIES, _LOWEST = 200, 1e-4  # by default: four decades up to the Nyquist frequency


class SteadyState(NamedTuple):
    """A model's equilibria under constant inputs.

    Examples
    --------
    >>> from skfuzzyrec.control import SteadyState
    >>> SteadyState._fields
    ('inputs', 'outputs', 'stable')
    """

    inputs: Floats
    """Of shape (n_points, n_inputs)."""
    outputs: Floats
    """Of shape (n_points, n_outputs); NaN where no equilibrium was found."""
    stable: np.ndarray
    """Whether the model returns to each equilibrium after a small disturbance."""


class StepResponse(NamedTuple):
    """How the outputs move after a step in each input.

    Examples
    --------
    >>> from skfuzzyrec.control import StepResponse
    >>> StepResponse._fields
    ('time', 'change')
    """

    time: Floats
    """Since the step, in the record's unit; in seconds for dates."""
    change: Floats
    """From the steady state, of shape (n_steps, n_outputs, n_inputs)."""


class FrequencyResponse(NamedTuple):
    """The response to small sinusoids.

    Examples
    --------
    >>> from skfuzzyrec.control import FrequencyResponse
    >>> FrequencyResponse._fields
    ('omega', 'response')
    """

    omega: Floats
    """In radians per unit of the record's time; per second for dates."""
    response: np.ndarray
    """Complex, of shape (n_frequencies, n_outputs, n_inputs)."""


def jacobian(model: Any, X: ArrayLike) -> Floats:
    """Return the derivatives of the plant model in its features, at each row.

    They are exact for this package's regressors, and central differences for others.

    Parameters
    ----------
    model : estimator
        A fitted regressor, Pipeline or `NARXRegressor`.
    X : array-like or DataFrame
        What the model's `predict` takes.

    Returns
    -------
    ndarray of shape (n_samples, n_outputs, n_features)
        In the user's units. Lagged features are in `NARXEmbedding`'s order: each output's
        lags, then each input's. Any hidden states follow.

    Examples
    --------
    >>> from skfuzzyrec import SVRNeuroFuzzyRegressor
    >>> from skfuzzyrec.control import jacobian
    >>> model = SVRNeuroFuzzyRegressor().fit([[k] for k in range(9)], [3 * k for k in range(9)])
    >>> jacobian(model, [[2.5]]).round(6)
    array([[[3.]]])
    """
    view = view_of(model)
    values, slopes, spread = [], [], np.eye(len(view.features))
    for index, part in enumerate(view.parts):
        rows = view.rows(X, index)
        own = part.net if view.model is None else view.model.members[index].predictor
        outputs = slice(len(view.outputs) if len(part.outputs) > len(view.outputs) else None)
        slopes.append(own.gradients(rows)[:, outputs] @ spread[view.places(index)])
        values.append(own.values(rows)[:, outputs])
    return np.take_along_axis(np.array(slopes), middle(np.array(values))[None, ..., None], 0)[0]


def steady_state(model: Any, inputs: ArrayLike | dict[Any, Any] = ()) -> SteadyState:
    """Return the steady-state curve: where the outputs settle under constant inputs.

    Among several equilibria, it is the one that a simulation from the training mean nears.

    Parameters
    ----------
    model : estimator
        A fitted `NARXRegressor`, or a Pipeline with an embedding.
    inputs : array-like of shape (n_points, n_inputs), DataFrame or dict, default=()
        The constant inputs. For a plant with one input, a flat sequence of its values.

    Returns
    -------
    SteadyState

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.control import steady_state
    >>> u = np.random.default_rng(0).normal(size=100)
    >>> y = lfilter([0, 1], [1, -0.5], u)
    >>> plant = NARXRegressor(output_lags=1, input_lags=1).fit(np.c_[u, y], y)
    >>> steady_state(plant, [1, 2]).outputs.round(6)
    array([[2.],
           [4.]])
    """
    dynamic = view_of(model).dynamic()
    schema, n = dynamic.schema, len(dynamic.center)
    levels = _levels(schema, inputs, schema.inputs, "inputs")
    outputs, stable = np.full((len(levels), n), np.nan), np.zeros(len(levels), dtype=bool)
    for i, u in enumerate(levels):
        if rests := _equilibria(dynamic, u):
            outputs[i] = median([rest[:n] for rest in rests])
            stable[i] = not any(
                integrates(dynamic, m, u, r) for m, r in zip(dynamic.members, rests, strict=True)
            ) and (np.abs(np.linalg.eigvals(linearized(dynamic, u, rests).A)).max(initial=0) < 1)
    return SteadyState(levels, outputs, stable)


def initial_state(model: Any, history: ArrayLike | None = None) -> Floats:
    """Return the model's state x for the row after a history.

    Parameters
    ----------
    model : estimator
        A fitted `NARXRegressor`, or a Pipeline with an embedding.
    history : array-like or DataFrame, default=None
        A record; the training record if None.

    Returns
    -------
    ndarray of shape (n_state,)
        The past outputs, hidden states and noise state of each member, then the past inputs.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.control import initial_state
    >>> plant = NARXRegressor(output_lags=2, horizon=1).fit([[1], [1], [2], [3], [5], [8]])
    >>> initial_state(plant, [[13], [21], [34]])
    array([34., 21.])
    """
    dynamic = view_of(model).dynamic()
    return dynamic.initial_state(last_history(dynamic, history))


def linearize(
    model: Any,
    inputs: ArrayLike | dict[Any, Any] = (),
    outputs: ArrayLike | dict[Any, Any] | None = None,
) -> signal.StateSpace:
    """Return the linear model of small deviations from an operating point.

    Parameters
    ----------
    model : estimator
        A fitted `NARXRegressor`, or a Pipeline with an embedding.
    inputs : float, array-like of shape (n_inputs,) or dict, default=()
        The inputs at the operating point.
    outputs : float, array-like of shape (n_outputs,) or dict, default=None
        The outputs there; the steady state if None.

    Returns
    -------
    scipy.signal.StateSpace
        Discrete, with the record's sampling step as `dt` (in seconds for dates). It is the
        plant alone, with only the states that matter to its response, so they need have no
        physical meaning. For a time series, its inputs are disturbances added to the outputs.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.control import linearize
    >>> u = np.random.default_rng(0).normal(size=100)
    >>> y = lfilter([0, 1], [1, -0.5], u)
    >>> plant = NARXRegressor(output_lags=1, input_lags=1).fit(np.c_[u, y], y)
    >>> linearize(plant, 0.0).step(n=4)[1][0].ravel().round(6)
    array([0.  , 1.  , 1.5 , 1.75])
    """
    dynamic = view_of(model).dynamic()
    schema, spread = dynamic.schema, np.nan_to_num(dynamic.usual_signals()[1], posinf=1)
    sources = schema.inputs if len(schema.inputs) else schema.outputs
    system = reduced(_linearized_at(dynamic, inputs, outputs), spread[sources], dynamic.spread)
    return signal.StateSpace(*system, dt=schema.clock.period)


def _linearized_at(dynamic: Model, inputs: Any, outputs: Any) -> StateSpace:
    """Return the linear model at an operating point as the user gives it, with all its states."""
    schema = dynamic.schema
    u = _levels(schema, inputs, schema.inputs, "inputs")
    y = None if outputs is None else _levels(schema, outputs, schema.outputs, "outputs")
    if len(u) != 1 or (y is not None and len(y) != 1):
        raise ValueError("linearize takes one operating point at a time.")
    if y is None:
        rests = _equilibria(dynamic, u[0])
    else:
        rests = [nearest_rest(dynamic, member, u[0], y[0]) for member in dynamic.members]
    if not rests:
        raise ValueError(
            "The model has no steady state at these inputs, as with an integrator. Give the "
            "operating point's outputs too."
        )
    return linearized(dynamic, u[0], rests)


def step_response(
    model: Any,
    inputs: ArrayLike | dict[Any, Any],
    size: ArrayLike | dict[Any, Any],
    n_steps: int = 100,
) -> StepResponse:
    """Return the nonlinear model's response to a step in each input in turn, from rest.

    Parameters
    ----------
    model : estimator
        A fitted `NARXRegressor`, or a Pipeline with an embedding.
    inputs : float, array-like of shape (n_inputs,) or dict
        The inputs before the step.
    size : float, array-like of shape (n_inputs,) or dict
        Each input's step, in its own units.
    n_steps : int, default=100
        The number of samples, from that of the step on.

    Returns
    -------
    StepResponse

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.control import step_response
    >>> u = np.random.default_rng(0).normal(size=100)
    >>> y = lfilter([0, 1], [1, -0.5], u)
    >>> plant = NARXRegressor().fit(np.c_[u, y], y)
    >>> step_response(plant, 0.0, size=2.0, n_steps=4).change.ravel().round(6) + 0
    array([0. , 2. , 3. , 3.5])
    """
    dynamic = view_of(model).dynamic()
    schema = dynamic.schema
    u, sizes = (_levels(schema, own, schema.inputs, "inputs") for own in (inputs, size))
    if len(u) != 1 or len(sizes) != 1 or not u.size or n_steps < 1:
        raise ValueError("A step response takes one operating point, inputs and some steps.")
    rest = dynamic.at_rest(u[0])

    def run(held: Floats) -> Floats:
        future = schema.signals(np.tile(held, (n_steps, 1)), np.full(len(schema.outputs), np.nan))
        record = dynamic.record_of(rest, future)
        return record.own(run_free(dynamic, record, record.firsts, plant_only=True))

    change = np.stack([run(held) for held in u + np.diag(sizes[0])], axis=2) - run(u[0])[..., None]
    return StepResponse(np.arange(n_steps, dtype=np.float64) * schema.clock.period, change)


def frequency_response(
    model: Any,
    inputs: ArrayLike | dict[Any, Any] = (),
    outputs: ArrayLike | dict[Any, Any] | None = None,
    omega: ArrayLike | None = None,
) -> FrequencyResponse:
    """Return the frequency response of the linear model at an operating point.

    Parameters
    ----------
    model : estimator
        A fitted `NARXRegressor`, or a Pipeline with an embedding.
    inputs, outputs : float, array-like or dict
        The operating point, as for `linearize`.
    omega : array-like of shape (n_frequencies,), default=None
        Angular frequencies; four decades up to the Nyquist frequency if None.

    Returns
    -------
    FrequencyResponse

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.control import frequency_response
    >>> u = np.random.default_rng(0).normal(size=100)
    >>> y = lfilter([0, 1], [1, -0.5], u)
    >>> plant = NARXRegressor().fit(np.c_[u, y], y)
    >>> abs(frequency_response(plant, 0.0, omega=[0, np.pi]).response).ravel().round(3)
    array([2.   , 0.667])
    """
    dynamic = view_of(model).dynamic()
    system, period = _linearized_at(dynamic, inputs, outputs), dynamic.schema.clock.period
    if omega is None:
        omega = np.pi / period * np.geomspace(_LOWEST, 1, _N_FREQUENCIES)
    omega, unit = np.ravel(omega).astype(np.float64), np.eye(len(system.A))
    states = [np.linalg.solve(z * unit - system.A, system.B) for z in np.exp(1j * omega * period)]
    return FrequencyResponse(omega, system.C @ np.array(states) + system.D)


def _equilibria(model: Model, inputs: Floats) -> list[Floats]:
    """Return each member's equilibrium; nothing unless all have one."""
    rests = [rest for m in model.members if (rest := equilibrium(model, m, inputs)) is not None]
    return rests if len(rests) == len(model.members) else []


def _levels(schema: Schema, values: Any, signals: np.ndarray, role: str) -> Floats:
    """Return constant values of some signals, one row a point."""
    labels = [schema.labels[s] for s in signals]
    if not labels:
        return np.zeros((1, 0))
    # A Series is one point by label, unless it lists the values of a plant's only signal.
    is_point = hasattr(values, "keys") and (len(labels) > 1 or labels[0] in values)
    if isinstance(values, dict) or hasattr(values, "columns") or (is_point and schema.library):
        values = {
            key: values[key]
            for key in (values.keys() if hasattr(values, "keys") else values.columns)
        }
        for j, levels in schema.categories.items():
            if (label := schema.column_labels[j]) in values:
                columns = indicators(
                    np.atleast_1d(np.asarray(values[label], dtype=object)), levels, label
                )
                values |= zip(coded_labels([label], {0: levels}), columns.T, strict=True)
        values = {
            schema.labels[s]: 0.0 for s in np.setdiff1d(schema.inputs, schema.used_inputs)
        } | values
        if missing := [label for label in labels if label not in values]:
            raise ValueError(f"The {role} lack {missing}. Give each a value.")
        values = np.column_stack(
            np.broadcast_arrays(*(np.asarray(values[label]) for label in labels))
        )
    points = np.asarray(values, dtype=np.float64)
    points = points.reshape(-1, 1) if len(labels) == 1 and points.ndim < 2 else points
    points = np.atleast_2d(points)
    if points.shape[1] != len(labels) or not points.size or not np.isfinite(points).all():
        raise ValueError(f"The {role} must be finite values for {labels}; got {values!r}.")
    return points
