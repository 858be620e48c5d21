"""Running a fitted model one sample at a time."""

import copy
import pickle
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._estimation.adaptation import Adapter, Course
from ._innovations import Innovation
from ._jit import Floats, Ints
from ._model.forecasting import last_history
from ._model.median import median
from ._model.prediction import ahead, judged
from ._model.stepper import INFINITE, N_ERRORS, Memory, Ports, Stepper
from ._records.categories import coded, coded_labels, sources
from ._records.record import History, Record
from ._records.tables import Table, unmasked
from ._sklearn import serial_blas
from ._view import view_of, with_networks

__all__ = ["Stream"]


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
        Whether the model follows a plant that drifts, as in `NARXRegressor.partial_fit`. Every
        fiftieth step then takes as long as a small fit.
    false_alarm_rate : float, default=0.001
        The share of a sound plant's samples that raise `alarm`, if its errors are Gaussian.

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

    def __init__(
        self,
        model: Any,
        history: ArrayLike | None = None,
        adapt: bool = False,
        false_alarm_rate: float = 1e-3,
    ) -> None:
        if not 0 < false_alarm_rate < 1:
            raise ValueError(
                f"false_alarm_rate must lie between 0 and 1; got {false_alarm_rate!r}."
            )
        view = view_of(model)
        self._model, self.false_alarm_rate = view.dynamic(), false_alarm_rate
        self._estimator = copy.deepcopy(view.estimator) if adapt else view.estimator
        nothing = np.zeros((0, len(self._model.schema.columns)))
        self._adapter = Adapter.of(self._model, nothing, Course()) if adapt else None
        self._opening: Floats | None = nothing
        self._bind([None] * len(self._model.members))
        if history is not None:
            self._resume(last_history(self._model, history))
            self._recall(view.read(history)[1])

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
        try:
            if self._plain and type(sample) is np.ndarray and sample.shape == self._shape:
                self._sample[:] = sample
            elif self._plain and type(sample) is dict:
                for label, place in self._places.items():
                    self._sample[place] = sample[label]
            else:
                raise TypeError
        except KeyError, TypeError, ValueError:  # anything but plain numbers
            self._receive(sample, upcoming)
        if (status := self._take()) or not self._simple:
            return self._finish_step(status)
        return self._item()

    @property
    def prediction(self) -> Any:
        """The prediction of the sample that `step` will be given next."""
        predicted = median([stepper.memory.predicted.copy() for stepper in self._steppers])
        return predicted.item() if self._model.schema.flat else predicted

    @property
    def innovation(self) -> Any:
        """The last sample's prediction error, in standard deviations of up to 1,000 before it.

        It is NaN during the warm-up, until five errors are known, and for a missing output.
        """
        values = self._innovation().values
        return values.item() if self._model.schema.flat else values

    @property
    def alarm(self) -> bool:
        """Whether that is too large to be chance, at the `false_alarm_rate`."""
        return self._innovation().is_alarming(self.false_alarm_rate)

    @property
    def model(self) -> Any:
        """A copy of the fitted estimator, with all that the stream has adapted in it."""
        if self._adapter is None:
            return copy.deepcopy(self._estimator)
        return with_networks(self._estimator, self._model)

    def _innovation(self) -> Innovation:
        errors = median([stepper.memory.errors for stepper in self._steppers])
        newest = self._steppers[0].memory.newest[0]
        return Innovation.of(errors[newest], np.delete(errors, newest, axis=0))

    def _recall(self, record: Record) -> None:
        """Remember a history's last errors, and let an adapting model start from its samples."""
        model, rows = self._model, record.between(record.firsts, record.stops)[-N_ERRORS:]
        if self._adapter is not None:
            self._adapter = Adapter.of(model, record.signals[record.starts[-1] :].copy(), Course())
        record = record.take(rows)
        errors = record.signals[:, model.schema.outputs] - ahead(model, record, 1)
        errors[~judged(model, record, 1)] = np.nan
        for stepper in self._steppers:
            stepper.memory.errors[-len(rows) :] = errors

    def _adapt(self, adapter: Adapter) -> None:
        """Let the model learn from the sample, and go on from the state that it then implies."""
        outputs = self._model.schema.outputs
        screened = np.isnan(self._sample[self._model.schema.columns[outputs]])
        for errors, newest in ((own.memory.errors, own.memory.newest) for own in self._steppers):
            errors[newest, screened] = (self._received[0, outputs] - self._expected)[screened]
        with serial_blas():
            self._adapter = adapter.after(self._sample[None, self._model.schema.columns])
        if self._adapter.model is not self._model:
            self._model = self._adapter.model
            self._bind([stepper.memory for stepper in self._steppers])
            self._resume(History(self._adapter.signals))

    def _bind(self, memories: list[Memory | None]) -> None:
        """Set up the views and compiled calls, which are not pickled."""
        model, schema = self._model, self._model.schema
        self._sample, self._upcoming = ports = Ports(*np.full((2, schema.n_columns), np.nan))
        pairs = zip(model.members, memories, strict=True)
        self._steppers = [Stepper(model, member, ports, memory) for member, memory in pairs]
        self._take, self._item = self._steppers[0].take, self._steppers[0].memory.predicted.item
        self._simple = False
        self._shape = (schema.n_columns,)
        read = np.union1d(schema.outputs, schema.used_inputs)
        self._places = {schema.labels[s]: int(schema.columns[s]) for s in read}
        self._plain = (
            self._adapter is None
            and 0 not in schema.lags.lag
            and not (schema.converts or schema.categories)
        )

    def _finish_step(self, status: int) -> Any:
        """Do what is left once the first member has taken the sample with this status."""
        if status == INFINITE:
            raise ValueError("The sample holds an infinity. Mark a missing value with NaN.")
        for i, stepper in enumerate(self._steppers):
            if stepper.take() if i else status:
                stepper.complete()
        schema = self._model.schema
        if self._opening is not None:
            for stepper in self._steppers:
                stepper.memory.errors[:] = np.nan
            signals = np.vstack([self._opening, self._sample[schema.columns]])
            self._resume(self._model.history_of(Record.of_run(signals), 0))
        if self._adapter is not None:
            self._adapt(self._adapter)
        is_plain = self._opening is None and self._adapter is None
        self._simple = schema.flat and len(self._steppers) == 1 and is_plain
        return self.prediction

    def _resume(self, history: History) -> None:
        """Go on from the end of a run. One that is still warming up is kept whole."""
        model, schema = self._model, self._model.schema
        record = model.held(model.record_of(history))
        self._opening = (
            None if history.states or len(record.signals) >= model.warm_up else record.signals
        )
        before = np.full((schema.lags.longest + 2, len(schema.columns)), np.nan)
        if model.holds_inputs:
            before[:, schema.inputs] = record.signals[0, schema.inputs]
        recent = np.vstack([before, record.signals])[::-1][: len(before)]
        for stepper, state in zip(self._steppers, model.final_states(record), strict=True):
            stepper.resume(recent, state)

    def _receive(self, sample: Any, upcoming: Any) -> None:
        schema = self._model.schema
        if 0 in schema.lags.lag:
            if upcoming is None:
                raise ValueError(
                    "This model has delay=0: pass the next sample's inputs as `upcoming`."
                )
            self._upcoming[schema.columns] = self._read(upcoming, schema.used_inputs)
            if self._adapter is not None:
                self._upcoming[schema.columns] = self._adapter.screened(
                    self._upcoming[None, schema.columns]
                )[0]
        signals = self._read(sample, np.union1d(schema.outputs, schema.used_inputs))
        self._received = signals = schema.in_target_units(signals[None])
        if self._adapter is not None:
            signals, self._expected = self._adapter.screened(signals), self.prediction
        self._sample[schema.columns] = signals[0]

    def _read(self, sample: Any, wanted: Ints) -> Floats:
        """Return the signals of a sample, with NaN for those that are not wanted."""
        schema = self._model.schema
        labels, signals = schema.column_labels, np.full(len(schema.columns), np.nan)
        row = np.full((1, len(labels)), np.nan, dtype=object)
        if hasattr(sample, "keys"):
            places = {sources(len(labels), schema.categories)[j] for j in schema.columns[wanted]}
            if missing := [labels[j] for j in sorted(places) if labels[j] not in sample]:
                raise ValueError(f"The sample lacks {missing}. Mark a missing value with NaN.")
            for j in places:
                row[0, j] = sample[labels[j]]
        elif (values := np.array(unmasked(sample), dtype=object)).size == len(labels):
            row[0] = values.ravel()
        else:
            raise ValueError(f"A sample has {len(labels)} columns; got {values.size} values.")
        table = coded(Table(row, "the sample"), labels, schema.categories)
        table.labels = coded_labels(labels, schema.categories)
        signals[wanted] = table.floats(schema.columns[wanted].tolist())[0]
        return signals

    def __getstate__(self) -> dict[str, Any]:
        memories = [stepper.memory for stepper in self._steppers]
        names = "_model", "_estimator", "_adapter", "_opening", "false_alarm_rate"
        state = {name: getattr(self, name) for name in names} | {"memories": memories}
        return {"pickled": pickle.dumps(state)}  # as bytes, so that no array is memory-mapped

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = pickle.loads(state["pickled"])
        memories = state.pop("memories")
        vars(self).update(state)
        self._bind(memories)
