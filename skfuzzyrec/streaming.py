"""Running a fitted model one sample at a time."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._estimation.one_step import online
from ._estimation.starts import zero_network
from ._jit import Floats, Ints, compiled, specialized
from ._model.networks.frame import INPUT
from ._model.networks.perceptron import Perceptron
from ._model.noise import PAST, Noise, basis
from ._model.recursion import Network, evaluate
from ._records.tables import Table
from ._view import view_of

__all__ = ["Stream"]

# Rows of the `port` array, through which values pass to and from compiled code.
_SAMPLE, _UPCOMING, _PREDICTION, _FEATURES, _SOUND = range(5)
_DONE, _INCOMPLETE, _INFINITE = range(3)


@compiled
def _step(
    net: Network,
    noise: Noise,
    wiring: Ints,
    recent: Floats,
    errors: Floats,
    port: Floats,
    work: Floats,
    noise_work: Floats,
    advance: bool,
) -> int:
    """Take in the sample if `advance`, then predict from the features if they are complete.

    `wiring` has a column for each signal (its place in the sample, its output or -1), then
    one for each feature (its signal, its lag). Row k of `recent` holds the signals at lag k,
    twice: with predictions for missing outputs, and as measured.
    """
    n_signals, n_features = recent.shape[1], len(net.frame.center)
    if advance:
        for s in range(n_signals):
            if np.isinf(port[_SAMPLE, wiring[0, s]]) or np.isinf(port[_UPCOMING, wiring[0, s]]):
                return _INFINITE
        for s in range(n_signals):
            value, o = port[_SAMPLE, wiring[0, s]], wiring[1, s]
            if o >= 0:
                for j in range(noise.order - 1, 0, -1):
                    errors[o, j] = errors[o, j - 1]
                missing = np.isnan(value)
                errors[o, 0] = (
                    value - port[_PREDICTION, o] if port[_SOUND, 0] and not missing else 0.0
                )
                value = port[_PREDICTION, o] if missing else value
            recent[0, s] = value
            for k in range(len(recent) - 1, 0, -1):
                recent[k, s] = recent[k - 1, s]
            recent[0, s] = port[_UPCOMING, wiring[0, s]]
        port[_SOUND, 0] = 1.0
        for j in range(n_features):
            port[_FEATURES, j] = recent[wiring[1, n_signals + j], wiring[0, n_signals + j]]
            if np.isnan(port[_FEATURES, j]):
                port[_SOUND, 0] = 0.0
        if not port[_SOUND, 0]:
            return _INCOMPLETE
    for j in range(n_features):
        work[INPUT, j] = port[_FEATURES, j]
    evaluate(net, work, port[_PREDICTION, : len(errors)])
    for o in range(len(errors) if noise.order else 0):
        for j in range(noise.order):
            noise_work[PAST, j] = errors[o, j]
        port[_PREDICTION, o] += basis(noise, o, -1, -1, noise_work)
    return _DONE


class Stream:
    """A model's one-step predictor, fed one sample at a time.

    It carries the lagged signals and the noise state, and can be pickled at any moment. Its
    predictions are those of `NARXRegressor.predict` at horizon 1. A missing output (NaN) is
    replaced by its own prediction, and a missing input by an estimate.

    Parameters
    ----------
    model : estimator
        A fitted `NARXRegressor`, or a Pipeline with an embedding. It is never changed.
    history : array-like or DataFrame, default=None
        A record that the stream continues. If None, it starts with no history.
    adapt : bool, default=False
        Whether an `AdaptiveSlopeMLPRegressor` keeps learning from each sample.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.datasets import make_chan
    >>> from skfuzzyrec.streaming import Stream
    >>> record = make_chan(random_state=0).record
    >>> plant = NARXRegressor().fit(record)
    >>> stream = Stream(plant)
    >>> predictions = [stream.step(sample) for sample in record[:50]]
    >>> bool(abs(predictions[-1] - plant.predict(record)[50]) < 1e-12)
    True
    """

    def __init__(self, model: Any, history: ArrayLike | None = None, adapt: bool = False) -> None:
        view = view_of(model)
        dynamics, self._learner = view.dynamic(), None
        if adapt:
            if not isinstance(view.plant, Perceptron):
                raise TypeError("Only an AdaptiveSlopeMLPRegressor can adapt in a stream.")
            net, self._learner = online.copied(view.plant, view.regressor._learner_)
            dynamics = dynamics._replace(plant=net)
        layout, order = dynamics.layout, dynamics.noise.order
        self._dynamics, n_features, n_outputs = dynamics, len(layout.lags.lag), len(layout.outputs)
        self._recent = np.full((layout.lags.longest + 2, 2 * len(layout.columns)), np.nan)
        self._errors = np.zeros((n_outputs, order + 1))
        self._port = np.full((5, max(layout.n_columns, n_features)), np.nan)
        self._port[_SOUND] = 0
        if history is not None:
            after = dynamics.after(view.read(history)[1])
            past = after.layout.history[::-1][: layout.lags.longest]
            self._recent[1 : len(past) + 1] = np.tile(past, 2)
            self._errors[:, : min(order, len(after.last_errors))] = after.last_errors[::-1][
                :order
            ].T
        self._bind()
        self._features[:] = self._recent[layout.lags.lag, layout.lags.signal]
        self._port[_SOUND, 0] = not np.isnan(self._features).any()
        self._predict_slowly()

    def step(self, sample: Any, upcoming: Any = None) -> Any:
        """Take the newest sample, and return the prediction of the next output.

        Parameters
        ----------
        sample : array-like of shape (n_columns,), dict or Series
            One row of the record.
        upcoming : array-like of shape (n_columns,), dict or Series, default=None
            The next row, of which only the inputs are read. A model with `delay=0` needs it.

        Returns
        -------
        float or ndarray of shape (n_outputs,)
        """
        if self._plain and type(sample) is np.ndarray and sample.shape == self._shape:
            self._sample[:] = sample
        elif self._plain and type(sample) is dict and self._places.keys() <= sample.keys():
            for label, place in self._places.items():
                self._sample[place] = sample[label]
        else:
            self._receive(sample, upcoming)
        if self._advance() or self._foreign:
            self._predict_slowly()
        return self._prediction.item() if self._flat else self._prediction.copy()

    @property
    def prediction(self) -> Any:
        """The prediction of the sample that `step` will be given next."""
        return self._prediction.item() if self._flat else self._prediction.copy()

    def _bind(self) -> None:
        """Set up the views and compiled calls, which are not pickled."""
        layout, plant, noise = self._dynamics[:3]
        n_features, n_outputs = len(layout.lags.lag), len(layout.outputs)
        self._foreign, self._flat = not isinstance(plant, Network), layout.flat
        net = zero_network(n_features, n_outputs) if self._foreign else plant
        which = np.full(2 * len(layout.columns), -1)
        which[layout.outputs] = np.arange(n_outputs)
        wiring = np.hstack([[np.tile(layout.columns, 2), which], layout.lags])
        state = (
            net,
            noise,
            wiring,
            self._recent,
            self._errors,
            self._port,
            net.scratch(),
            noise.scratch(),
        )
        call = specialized(_step, *state, True)
        self._advance, self._evaluate = partial(call, *state, True), partial(call, *state, False)
        self._sample, self._features = (
            self._port[_SAMPLE, : layout.n_columns],
            self._port[_FEATURES, :n_features],
        )
        self._prediction, self._shape = self._port[_PREDICTION, :n_outputs], (layout.n_columns,)
        self._places = dict(zip(layout.labels, layout.columns.tolist(), strict=True))
        self._plain = self._learner is None and layout.lags.lag.min() > 0 and not layout.converts

    def _receive(self, sample: Any, upcoming: Any) -> None:
        layout = self._dynamics.layout
        if layout.lags.lag.min() == 0:
            if upcoming is None:
                raise ValueError(
                    "This model has delay=0: pass the next sample's inputs as `upcoming`."
                )
            self._port[_UPCOMING, layout.columns[layout.inputs]] = self._read(
                upcoming, layout.inputs
            )
        signals = layout.in_target_units(self._read(sample, np.arange(len(layout.columns)))[None])
        self._sample[layout.columns], measured = signals[0], signals[:, layout.outputs].copy()
        if self._learner is not None and self._port[_SOUND, 0] and np.isfinite(measured).all():
            rows = self._features[None].copy(), measured, np.ones(1), np.zeros(1, np.int64)
            online.train_rows(self._dynamics.plant, self._learner, *rows)

    def _read(self, sample: Any, signals: Ints) -> Floats:
        layout = self._dynamics.layout
        if hasattr(sample, "keys"):
            labels = [layout.labels[s] for s in signals]
            if missing := [label for label in labels if label not in sample]:
                raise ValueError(f"The sample lacks {missing}. Mark a missing value with NaN.")
            return np.array([sample[label] for label in labels], dtype=np.float64)
        row = np.reshape(np.array(sample, dtype=object), (1, -1))
        if row.size != layout.n_columns:
            raise ValueError(f"A sample has {layout.n_columns} columns; got {row.size} values.")
        return Table(row, "the sample").floats(layout.columns[signals].tolist())[0]

    def _predict_slowly(self) -> None:
        if np.isinf(self._port[: _UPCOMING + 1, self._dynamics.layout.columns]).any():
            raise ValueError("The sample holds an infinity. Mark a missing value with NaN.")
        layout = self._dynamics.layout
        measured = self._recent[layout.lags.lag, layout.lags.signal + len(layout.columns)]
        np.copyto(
            self._features,
            self._dynamics.moments.fill(measured[None])[0],
            where=np.isnan(self._features),
        )
        if self._foreign:
            self._prediction[:] = np.ravel(
                self._dynamics.plant.predict(self._features[None].copy())
            )
        else:
            self._evaluate()

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("_dynamics", "_learner", "_recent", "_errors", "_port")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()
