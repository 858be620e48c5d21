"""Jacobians, steady states and linear models, for controller design."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, signal

from ._jit import Floats
from ._model.recursion import Network, input_gradients
from ._records.layout import Record
from ._view import View, view_of

__all__ = ["SteadyState", "jacobian", "linearize", "steady_state"]

_SETTLING = 500  # steps of simulation that bring the search near a stable equilibrium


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
        lags, then each input's.

    Examples
    --------
    >>> from skfuzzyrec import SVRNeuroFuzzyRegressor
    >>> from skfuzzyrec.control import jacobian
    >>> model = SVRNeuroFuzzyRegressor().fit([[k] for k in range(9)], [3 * k for k in range(9)])
    >>> jacobian(model, [[2.5]]).round(6)
    array([[[3.]]])
    """
    view = view_of(model)
    return _gradients(view, view.rows(X))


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
    view = view_of(model)
    levels = _levels(view, inputs, view.dynamic().layout.inputs, "inputs")
    outputs = _equilibria(view, levels)
    stable = [
        not np.isnan(y).any()
        and np.abs(np.linalg.eigvals(_state_space(view, u, y)[0])).max(initial=0) < 1
        for u, y in zip(levels, outputs, strict=True)
    ]
    return SteadyState(levels, outputs, np.array(stable))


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
        Discrete, with the record's sampling step as `dt` (in seconds for dates). Its states
        are the past outputs and inputs. For a time series, its inputs are disturbances added
        to the outputs.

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
    view = view_of(model)
    layout = view.dynamic().layout
    u = _levels(view, inputs, layout.inputs, "inputs")
    y = (
        _equilibria(view, u)
        if outputs is None
        else _levels(view, outputs, layout.outputs, "outputs")
    )
    if len(u) != 1 or len(y) != 1:
        raise ValueError("linearize takes one operating point at a time.")
    if np.isnan(y).any():
        raise ValueError(
            "The model has no steady state at these inputs, as with an integrator. Give the "
            "operating point's outputs too."
        )
    return signal.StateSpace(*_state_space(view, u[0], y[0]), dt=layout.clock.period)


def _gradients(view: View, rows: Floats) -> Floats:
    if isinstance(view.plant, Network):
        return input_gradients(view.plant, rows)
    scale = (
        np.abs(rows).max(axis=0)
        if view.moments is None
        else np.sqrt(view.moments.covariance.diagonal())
    )
    steps = np.diag(1e-4 * np.where(scale > 0, scale, 1))
    return np.stack(
        [(view.values(rows + h) - view.values(rows - h)) / (2 * h.sum()) for h in steps], axis=2
    )


def _levels(view: View, values: Any, signals: np.ndarray, role: str) -> Floats:
    """Return constant values of some signals, one row a point."""
    labels = [view.dynamic().layout.labels[s] for s in signals]
    if not labels:
        return np.zeros((1, 0))
    if isinstance(values, dict) or hasattr(values, "columns"):
        if missing := [label for label in labels if label not in values]:
            raise ValueError(f"The {role} lack {missing}.")
        values = np.column_stack(
            np.broadcast_arrays(*(np.asarray(values[label]) for label in labels))
        )
    levels = np.asarray(values, dtype=np.float64)
    levels = (
        levels.reshape(-1, 1) if len(labels) == 1 and levels.ndim < 2 else np.atleast_2d(levels)
    )
    if levels.shape[1] != len(labels) or not levels.size or not np.isfinite(levels).all():
        raise ValueError(f"The {role} must be finite values for {labels}; got {values!r}.")
    return levels


def _signals(view: View, u: Floats, y: Floats) -> Floats:
    layout = view.dynamic().layout
    signals = np.empty((len(u), len(layout.columns)))
    signals[:, layout.inputs], signals[:, layout.outputs] = u, y
    return signals


def _equilibria(view: View, levels: Floats) -> Floats:
    dynamics = view.dynamic()
    lags, (mean, spread) = dynamics.layout.lags, dynamics.output_moments
    length = lags.longest + _SETTLING
    held = Record(
        _signals(view, levels, mean).repeat(length, axis=0), length * np.arange(len(levels))
    )
    settled = dynamics.ahead(held, None)[length - 1 :: length]

    def drift(z: Floats, u: Floats) -> Floats:
        y = mean + z * spread
        return (view.values(_signals(view, u[None], y)[:, lags.signal])[0] - y) / spread

    outputs = np.full_like(settled, np.nan)
    for i, u in enumerate(levels):
        for guess in np.nan_to_num((settled[i] - mean) / spread), np.zeros(len(mean)):
            z = optimize.root(drift, guess, args=(u,), tol=1e-13).x
            if np.abs(drift(z, u)).max() < 1e-9 and np.abs(z).max() < 1e4:
                outputs[i] = mean + z * spread
                break
    return outputs


def _state_space(view: View, u: Floats, y: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return (A, B, C, D), with a shift register of past values for each signal."""
    layout = view.dynamic().layout
    lags, inputs, outputs = layout.lags, layout.inputs.tolist(), layout.outputs.tolist()
    slopes = _gradients(view, _signals(view, u[None], y)[:, lags.signal])[0]
    states = [
        (s, k)
        for s in outputs + inputs
        for k in range(1, lags.lag[lags.signal == s].max(initial=0) + 1)
    ]
    A, B = np.zeros((len(states), len(states))), np.zeros((len(states), len(inputs or outputs)))
    C, D = np.zeros((len(outputs), len(states))), np.eye(len(outputs), B.shape[1]) * (not inputs)
    for s, lag, slope in zip(*lags, slopes.T, strict=True):
        if lag:
            C[:, states.index((s, lag))] = slope
        else:
            D[:, inputs.index(s)] = slope
    for i, (s, lag) in enumerate(states):
        if lag > 1:
            A[i, i - 1] = 1
        elif s in outputs:
            A[i], B[i] = C[outputs.index(s)], D[outputs.index(s)]
        else:
            B[i, inputs.index(s)] = 1
    return A, B, C, D
