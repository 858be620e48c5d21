"""Rollouts for predictive control."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._jit import Floats
from ._model.median import middle
from ._model.rollout import MemberRollout
from ._view import view_of


class Rollouts:
    """Forecasts from a state over candidate inputs, with their Jacobian in those inputs.

    It keeps scratch space, so give each thread its own.

    Parameters
    ----------
    model : estimator
        A fitted `NARXRegressor` or Pipeline, with one of this package's regressors.
    n_steps : int
        The length of each forecast.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.control import Rollouts, initial_state
    >>> u = np.random.default_rng(0).normal(size=100)
    >>> y = lfilter([0, 1], [1, -0.5], u)
    >>> plant = NARXRegressor().fit(np.c_[u, y], y)
    >>> outputs, slopes = Rollouts(plant, 3).run(initial_state(plant), np.ones((3, 1)))
    >>> slopes[:, 0, :, 0].round(6) + 0
    array([[0. , 0. , 0. ],
           [1. , 0. , 0. ],
           [0.5, 1. , 0. ]])
    """

    def __init__(self, model: Any, n_steps: int) -> None:
        self._model = dynamic = view_of(model).dynamic()
        if not all(member.predictor.net.compiled for member in dynamic.members):
            raise TypeError(
                "Rollouts need one of this package's regressors, with nothing but linear scalers "
                "before it. Use forecast for other models."
            )
        if n_steps < 1:
            raise ValueError(f"n_steps must be positive; got {n_steps}.")
        self._shape, self._n_state = (n_steps, len(dynamic.schema.inputs)), dynamic.n_state
        firsts = np.cumsum([0, *(member.predictor.n_state for member in dynamic.members)]).tolist()
        pairs = zip(dynamic.members, firsts, strict=False)
        self._members = [MemberRollout(dynamic, *pair, n_steps) for pair in pairs]

    def run(self, x: ArrayLike, inputs: ArrayLike) -> tuple[Floats, Floats]:
        """Forecast from a state, for one sequence of inputs or for a batch of them.

        Parameters
        ----------
        x : array-like of shape (..., n_state)
            From `initial_state` or `update`. One state serves a whole batch.
        inputs : array-like of shape (..., n_steps, n_inputs)
            In the order of the record's columns.

        Returns
        -------
        outputs : ndarray of shape (..., n_steps, n_outputs)
            What `forecast` gives.
        jacobian : ndarray of shape (..., n_steps, n_outputs, n_steps, n_inputs)
            Each of those outputs' derivatives in each of the inputs.
        """
        x, inputs = _finite(x, (self._n_state,), "x"), _finite(inputs, self._shape, "inputs")
        batch, (n_steps, n_inputs) = (
            np.broadcast_shapes(x.shape[:-1], inputs.shape[:-2]),
            self._shape,
        )
        n_runs, n_outputs = int(np.prod(batch)), len(self._model.center)
        X, U = np.empty((*batch, self._n_state)), np.empty((*batch, n_steps, n_inputs))
        X[...], U[...] = x, inputs
        outputs = np.empty((len(self._members), n_runs, n_steps, n_outputs))
        slopes = np.empty((*outputs.shape, n_steps * n_inputs))
        flat = X.reshape(n_runs, self._n_state), U.reshape(n_runs, n_steps * n_inputs)
        for member, *results in zip(self._members, outputs, slopes, strict=True):
            member.run(*flat, *results)
        chosen = (middle(outputs), *np.indices(outputs.shape[1:], sparse=True))
        shape = *batch, n_steps, n_outputs
        return outputs[chosen].reshape(shape), slopes[chosen].reshape(*shape, *self._shape)

    def update(
        self, x: ArrayLike, inputs: ArrayLike, measured: ArrayLike | None = None
    ) -> tuple[Floats, Floats]:
        """Move a state on by one sample.

        Parameters
        ----------
        x : array-like of shape (n_state,)
            The state before the sample.
        inputs : array-like of shape (n_inputs,)
            The sample's inputs.
        measured : array-like of shape (n_outputs,), default=None
            Its outputs, which correct the state unless they are NaN or None.

        Returns
        -------
        x : ndarray of shape (n_state,)
            The state after the sample.
        predicted : ndarray of shape (n_outputs,)
            What the model had predicted for the sample.
        """
        x, u = _finite(x, (self._n_state,), "x"), _finite(inputs, self._shape[1:], "inputs")
        y = None if measured is None else np.asarray(measured, dtype=np.float64).ravel()
        if y is not None and (y.shape != self._model.center.shape or np.isinf(y).any()):
            raise ValueError(f"measured must be a number or NaN for each output; got {measured!r}.")
        return self._model.step(x, u, y)


def _finite(values: ArrayLike, shape: tuple[int, ...], name: str) -> Floats:
    """Return finite values whose shape ends like this."""
    array = np.asarray(values, dtype=np.float64)
    if array.shape[-len(shape) :] != shape:
        raise ValueError(f"{name} must have the shape {shape}; got {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite.")
    return array
