"""Simulating and forecasting the commonest record, one run without gaps, in microseconds.

Each method returns None for anything else, and for a divergence: those take the general way.
"""

from functools import cached_property
from typing import Any

import numpy as np

from .._jit import Floats
from .._records.fill import writable_rows
from .._records.future import input_positions
from .._records.plain import PlainReader
from .._records.record import Record
from .._records.tables import Table, labelled
from .forecasting import following_index
from .model import Model
from .networks.protocol import steps_per_call
from .runner import CHUNK, Runner


class Shortcuts:
    """A model with all that its calls have in common worked out."""

    def __init__(self, model: Model) -> None:
        self.model, schema, members = model, model.schema, model.members
        self._read = PlainReader(schema, model.endings).read
        is_possible = all(own.predictor.net.compiled for own in members) and not schema.categories
        self._runners = [Runner(model, own) for own in members] if is_possible else []
        self._most = min(steps_per_call(own.predictor.net) for own in members) if is_possible else 0
        self._inputs, self._longest = schema.used_inputs, schema.lags.longest
        self._labels = [schema.labels[s] for s in schema.outputs]
        self._is_limited = len(members[0].predictor.limits) > 0
        self._is_tabulated = all(own.has_lags_only for own in members)
        self._positions: dict[int, Any] = {}  # of the inputs in an array of so many columns

    def simulate(self, X: Any, warm_up: Any) -> Any:
        """Do `NARXRegressor.simulate` for a plain record of the training record's kind."""
        library = self.model.schema.library
        signals = None if library and type(X) is np.ndarray else self._read(X)
        simulated = None if signals is None else self._simulate(signals, warm_up)
        return (
            None if simulated is None else self._labelled(simulated, library, library and X.index)
        )

    def simulate_record(self, record: Record, warm_up: Any) -> Floats | None:
        """Do `simulation.simulate`."""
        is_plain = len(record.starts) == 1 and not record.histories
        return self._simulate(writable_rows(record.signals), warm_up) if is_plain else None

    def _simulate(self, signals: Floats, warm_up: Any) -> Floats | None:
        n_seen, outputs = (
            self.model.warm_up if warm_up is None else warm_up,
            self.model.schema.outputs,
        )
        if type(n_seen) is not int or not max(self._longest, 1) <= n_seen <= CHUNK:
            return None
        if not n_seen < len(signals) <= self._most or not self._is_complete(signals, n_seen):
            return None
        runs = np.empty((len(self._runners), len(signals), len(outputs)))
        for runner, out in zip(self._runners, runs, strict=True):
            if not runner.start(signals, n_seen, n_seen, True, out[n_seen:]):
                return None
        echoes = signals[:n_seen].take(outputs, axis=1)
        runs[:, :n_seen] = self.model.limited(echoes) if self._is_limited else echoes
        return _median(runs)

    def forecast(self, future: Any, history: Any) -> Any:
        """Do `forecasting.forecast` for arrays."""
        if not self._runners:
            return None
        if history is None:
            past, states = self._training_end or (None, None)
        else:
            past, states = self._read(history) if type(history) is np.ndarray else None, None
            if past is None or not np.isfinite(past).all():
                return None
            n = max(self._longest, 1) if self._is_tabulated else self.model.n_remembered(len(past))
            past = past[-n:]
        if past is None or (signals := self._joined(past, future)) is None:
            return None
        n_seen, ready = len(past), min(self.model.warm_up, len(past))
        if n_seen < self._longest or ready > CHUNK or len(signals) > self._most:
            return None
        runs = np.empty((len(self._runners), len(signals) - n_seen, len(self._labels)))
        for i, runner in enumerate(self._runners):
            if not (
                runner.start(signals, ready, n_seen, False, runs[i])
                if states is None
                else runner.resume(signals, states[i], n_seen, runs[i])
            ):
                return None
        library = self.model.schema.library if history is None else None
        endings = [*self.model.endings.values()] if library == "pandas" else None
        return self._labelled(
            _median(runs), library, endings and following_index(endings, [runs.shape[1]])
        )

    @cached_property
    def _training_end(self) -> tuple[Floats, list[Floats]] | None:
        """The last signals of a training record of one experiment, and the states after them."""
        if len(self.model.endings) != 1:
            return None
        model, (ending,) = self.model, self.model.endings.values()
        record = model.held(model.record_of(ending.history))
        past = record.signals[-max(self._longest, 1) :]
        read = np.append(self._inputs, model.schema.outputs)
        return None if np.isnan(past[:, read]).any() else (past, model.final_states(record))

    def _is_complete(self, signals: Floats, n_seen: int) -> bool:
        """Tell whether nothing is infinite, and nothing is missing that will be read."""
        if (known := np.isfinite(signals)).all():
            return True
        is_seen = known[:n_seen, self.model.schema.outputs].all()
        return bool(is_seen and known[:, self._inputs].all() and not np.isinf(signals).any())

    def _joined(self, past: Floats, future: Any) -> Floats | None:
        """Return the signals of a past, and of future inputs or a time series' number of steps."""
        if type(future) is int and future > 0 and not len(self._inputs):
            return np.concatenate([past, np.zeros((future, past.shape[1]))])
        if type(future) is not np.ndarray or future.dtype != np.float64 or not future.size:
            return None
        future, schema = future[:, None] if future.ndim == 1 else future, self.model.schema
        if future.ndim != 2 or future.shape[1] == schema.n_columns > len(schema.columns):
            return None  # it has a column of groups or times
        if (n := future.shape[1]) not in self._positions:
            self._positions[n] = np.array(input_positions(schema, Table(future), self._inputs), int)
        inputs = future.take(self._positions[n], axis=1)
        signals = np.zeros((len(past) + len(future), past.shape[1]))
        signals[: len(past)], signals[len(past) :, self._inputs] = past, inputs
        return signals if np.isfinite(inputs).all() else None

    def _labelled(self, values: Floats, library: str | None, index: Any) -> Any:
        return labelled(
            values[:, 0] if self.model.schema.flat else values, self._labels, library, index
        )


def _median(runs: Floats) -> Floats:
    return runs[0] if len(runs) == 1 else np.sort(runs, axis=0)[len(runs) // 2].copy()
