"""A cleaned training record, and what is asked of its model."""

from typing import Any, NamedTuple

import numpy as np

from .._jit import Bools, Floats, Ints
from .._model.member import Member
from .._model.model import Model
from .._model.noise import Noise
from .._model.predictor import Predictor, Wiring
from .._records.cleaning import bridge_inputs, find_used_faults
from .._records.fill import Moments, complete_rows
from .._records.lags import Lags
from .._records.physics import Physics
from .._records.record import Record, spread_rows
from .._records.schema import Schema
from .._records.structure import LagRequest
from .increments import Increments
from .one_step.samples import Samples
from .search.data import EstimationData

_PIECES = 4  # of an excerpt: few, since each has a warm-up to spend rows on
_NEGLIGIBLE = 0.02  # of the mean weight


class Goal(NamedTuple):
    """The parameters of `NARXRegressor` that steer estimation, with None for each "auto"."""

    horizon: int | None  # None is a free run
    every_horizon: bool  # whether that is to come with a disturbance model
    n_states: int | None
    n_candidates: int | None
    max_networks: int | None
    n_threads: int


class Task(NamedTuple):
    """What a model is to be identified from."""

    schema: Schema
    request: LagRequest
    record: Record  # in y's units, with NaN for faults, and without the rows of zero weight
    Y: Floats
    weight: Floats
    rows: Ints  # each row's position in the whole record
    faults: Bools  # the rows that had one
    physics: Physics

    @classmethod
    def of(
        cls,
        schema: Schema,
        request: LagRequest,
        record: Record,
        Y: Floats | None,
        weight: Floats,
        clean: bool,
        physics: Physics,
    ) -> Task:
        """Make holes of the rows of zero weight, and with `clean` set faulty samples aside."""
        rows = np.flatnonzero(weight > 0)
        record = record.take(rows)
        signals = schema.in_target_units(record.signals)
        faults = np.zeros(record.signals.shape, dtype=bool)
        if clean:
            faults = find_used_faults(schema, record._replace(signals=signals))
        signals[faults] = np.nan
        Y, lost = signals[:, schema.outputs] if Y is None else Y[rows], faults[:, schema.outputs]
        Y = np.where(lost.any(axis=1, keepdims=True) if schema.units is None else lost, np.nan, Y)
        return cls(
            schema,
            request,
            record._replace(signals=signals),
            Y,
            weight[rows],
            rows,
            faults.any(axis=1),
            physics,
        )

    def spread_over(self, whole: Record) -> Record:
        """Return the whole record with this task's cleaned signals, and NaN in the other rows."""
        if len(self.rows) == len(whole.signals):
            return whole._replace(signals=self.record.signals)
        signals = np.full_like(whole.signals, np.nan)
        signals[self.rows] = self.record.signals
        return whole._replace(signals=signals)

    def bridged(self) -> Task:
        """Return the task with short gaps in its inputs filled, so that free runs can be long."""
        signals = bridge_inputs(self.record.signals, self.record.starts, self.schema.used_inputs)
        return self._replace(record=self.record._replace(signals=signals))

    def with_lags(self, lags: Lags) -> Task:
        """Return the task with its lags settled."""
        return self._replace(schema=self.schema._replace(lags=lags))

    def excerpt(self, n_rows: int) -> Task:
        """Return the task on at most about this many rows, in pieces spread over the record."""
        if len(self.Y) <= n_rows:
            return self
        return self.take(spread_rows(len(self.Y), n_rows, _PIECES))

    def take(self, rows: Ints) -> Task:
        """Return the task on some of its rows, in this order."""
        if len(rows) == len(self.Y) and np.all(np.diff(rows) > 0):
            return self
        kept = {name: getattr(self, name)[rows] for name in ("Y", "weight", "rows", "faults")}
        return self._replace(record=self.record.take(rows), **kept)

    @property
    def weighty_record(self) -> Record:
        """The record without the rows of negligible weight, for screens that weigh no rows."""
        is_weighty = self.weight > _NEGLIGIBLE * self.weight.mean()
        return self.record if is_weighty.all() else self.record.take(np.flatnonzero(is_weighty))

    def samples(self) -> Samples:
        """Return the rows that have their output and all their lags."""
        table = self.schema.lags.table(self.record.signals, self.record.starts)
        if not complete_rows(table, self.Y).any():
            raise self.too_incomplete()
        return Samples.of(table, self.Y, self.weight)

    def count_incomplete(self) -> int:
        """Return the number of rows that lack their output or some of their lags."""
        lost = np.isnan(self.Y).any(axis=1) | (self.record.depth < self.schema.lags.longest)
        missing = np.isnan(self.record.signals)
        for s, lag in zip(*self.schema.lags, strict=True):
            lost[lag:] |= missing[: len(lost) - lag, s]
        return int(np.count_nonzero(lost))

    def estimation_data(self) -> EstimationData:
        """Return the segments that a model can run through."""
        schema, record = self.schema, self.record
        signals = record.signals.copy()
        signals[:, schema.outputs] = np.where(np.isnan(self.Y), np.nan, signals[:, schema.outputs])
        return EstimationData.of(
            record._replace(signals=signals), schema.lags, schema.outputs, self.weight
        )

    def too_incomplete(self) -> ValueError:
        """Return the error for a record that has no row to learn from."""
        schema, lost = self.schema, np.flatnonzero(np.isnan(self.record.signals).all(axis=0))
        if empty := [schema.labels[s] for s in np.intersect1d(schema.used_inputs, lost)]:
            cause = f"columns {empty} hold only NaN. Drop them"
        else:
            cause = (
                "too many samples are missing. For an output that is seldom measured, use long "
                'runs and one of this package\'s regressors with horizon="auto"; otherwise ask '
                "for fewer lags"
            )
        return ValueError(f"Every row lacks its output or some of its history: {cause}.")

    def model(self, net: Any, noise: Noise | None, moments: Moments) -> Model:
        """Return the model of a map over the measured lags."""
        schema, n_outputs = self.schema, self.Y.shape[1]
        wiring = Wiring.of(n_outputs, schema.wired(schema.lags))
        predictor = Predictor.of(net, wiring, n_outputs, noise)._replace(limits=self.physics.limits)
        return Model.of_lags(schema, Member(schema.lags, moments, predictor))

    def increments(self, lags: Lags) -> Increments:
        """Return the change to increments for a network over these lags."""
        feedback, n_outputs = self.schema.wired(lags), self.Y.shape[1]
        return Increments.of(feedback, self.physics.integrating, len(lags.lag), n_outputs)
