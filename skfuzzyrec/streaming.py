"""Running a fitted model one sample at a time."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._estimation.one_step import online
from ._jit import Floats, Ints
from ._model.forecasting import last_history
from ._model.median import median
from ._model.stepper import INFINITE, Memory, Ports, Stepper
from ._records.categories import coded, coded_labels, sources
from ._records.record import History, Record
from ._records.tables import Table, unmasked
from ._view import view_of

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
        Whether an `AdaptiveSlopeMLPRegressor` keeps learning from each sample. Fit it with
        ``horizon=1``.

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
        dynamic, self._learner = view.dynamic(), None
        if adapt:
            (member, *others), learner = dynamic.members, getattr(view.regressor, "_learner_", None)
            if learner is None or not member.predictor.net.compiled:
                raise TypeError("Only an AdaptiveSlopeMLPRegressor can adapt in a stream.")
            if others or member.prior:
                raise ValueError(
                    "Only one network that reads measured outputs can adapt in a stream. Fit "
                    "with horizon=1."
                )
            net, self._learner = online.copied(member.predictor.net, learner)
            member = member._replace(predictor=member.predictor._replace(net=net))
            dynamic = dynamic._replace(members=(member,))
        self._model = dynamic
        self._opening: Floats | None = np.zeros((0, len(dynamic.schema.columns)))
        self._bind([None] * len(dynamic.members))
        if history is not None:
            self._resume(last_history(dynamic, history))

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
        except (KeyError, TypeError, ValueError):  # anything but plain numbers
            self._receive(sample, upcoming)
        if (status := self._take()) or not self._simple:
            return self._finish_step(status)
        return self._item()

    @property
    def prediction(self) -> Any:
        """The prediction of the sample that `step` will be given next."""
        predicted = median([stepper.memory.predicted.copy() for stepper in self._steppers])
        return predicted.item() if self._model.schema.flat else predicted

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
            self._learner is None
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
            signals = np.vstack([self._opening, self._sample[schema.columns]])
            self._resume(self._model.history_of(Record.of_run(signals), 0))
        self._simple = schema.flat and len(self._steppers) == 1 and self._opening is None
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
        signals = self._read(sample, np.union1d(schema.outputs, schema.used_inputs))
        self._sample[schema.columns] = signals = schema.in_target_units(signals[None])[0]
        if self._learner is not None:
            self._learn(signals[None, schema.outputs].copy())

    def _learn(self, measured: Floats) -> None:
        member, memory = self._steppers[0].member, self._steppers[0].memory
        row, wiring = memory.row.copy(), member.predictor.wiring
        fed = memory.state[wiring.slots]
        row[0, wiring.features] = np.where(np.isnan(fed), row[0, wiring.features], fed)
        if self._learner is not None and memory.trusted[0] and np.isfinite(measured).all():
            first = np.zeros(1, dtype=np.int64)
            online.train_rows(member.predictor.net, self._learner, row, measured, np.ones(1), first)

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
        kept = {name: getattr(self, name) for name in ("_model", "_learner", "_opening")}
        return kept | {"memories": memories}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = copy.deepcopy(state)  # memory-mapped arrays are read-only
        memories = state.pop("memories")
        vars(self).update(state)
        self._bind(memories)
