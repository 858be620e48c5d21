"""One predictor over the lags of a record. A model is the median of one or a few of them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from .._jit import Bools, Floats, Ints
from .._records.fill import Moments, incomplete_rows
from .._records.lags import Lags
from .._records.record import Record
from .observer import StatePrior, estimate
from .predictor import Predictor
from .recursion import Segments, run

_BLOCK_VALUES = 2**21  # of states held at once, to bound memory


class LagTable(NamedTuple):
    """Each row's lagged signals, with estimates for those that the state cannot supply."""

    values: Floats
    estimated: Bools  # the rows that needed one


class Filtered(NamedTuple):
    """The result of following a record's measurements."""

    predicted: Floats  # one step ahead, for each row; NaN where the filter did not go
    finals: Floats  # each run's state where the filter stopped
    visited: Floats  # the state before each wanted row


class Member(NamedTuple):
    """A predictor, the lags that it reads, and how it starts."""

    lags: Lags
    moments: Moments  # of the lagged signals in training
    predictor: Predictor
    prior: StatePrior | None = None  # None if the measured lags are its whole plant state
    shares: Any = None  # of a rule base beside others: each rule's mean part in training

    @property
    def has_lags_only(self) -> bool:
        """Whether its whole state is past outputs, which measurements replace."""
        return self.prior is None and self.predictor.n_state == self.predictor.n_plant

    @property
    def feature_moments(self) -> Moments:
        """The moments of the lagged signals, then of the hidden states, as if independent."""
        if self.prior is None:
            return self.moments
        mean = self.prior.mean[self.predictor.hidden]
        root = self.prior.directions[self.predictor.hidden]
        covariance = block_diag(self.moments.covariance, root @ root.T)
        return Moments(np.append(self.moments.mean, mean), covariance)

    def table(self, record: Record, outputs: Ints, blind: Ints, holds: bool) -> LagTable:
        """Tabulate the lags. No estimate uses a run's outputs once its row `blind` is reached.

        If the model `holds` its inputs, they had their first values before the run.
        """
        lags, feedback = self.lags, self.lags.feedback(outputs)
        table = lags.table(record.signals, record.starts)
        is_input = np.ones(len(lags.lag), dtype=bool)
        is_input[feedback.feature] = False
        if any(np.isnan(record.signals[:, s]).any() for s in set(lags.signal[is_input])):
            rows = incomplete_rows(table)
        else:
            rows = record.between(record.starts, record.starts + lags.longest)
        runs = record.run_of(rows)
        starts, known = record.starts[runs, None], table[rows]
        before = rows[:, None] - lags.lag < starts
        if holds:
            known = np.where(before & is_input, record.signals[starts, lags.signal], known)
        lost = np.isnan(known) & (is_input | (before & (self.prior is None)))
        needy = lost.any(axis=1)
        if needy.any():
            unseen = (rows >= blind[runs])[:, None] & ~is_input
            filled = self.moments.fill(np.where(unseen, np.nan, known)[needy])
            known[needy] = np.where(lost[needy], filled, known[needy])
        table[rows], estimated = known, np.zeros(len(table), dtype=bool)
        estimated[rows] = needy & (self.prior is None)
        return LagTable(table, estimated)

    def fresh_states(self, n: int) -> Floats:
        """Return the states of runs that nothing is known of."""
        if self.prior is None:
            return self.predictor.blank_states(n)
        return np.tile(self.prior.mean, (n, 1))

    def filter(
        self,
        table: LagTable,
        measured: Floats,
        states: Floats,
        bounds: tuple[Ints, Ints, Ints],
        wanted: Ints,
    ) -> Filtered:
        """Follow the measurements from each run's state.

        `bounds` are the rows at which each run begins, is warmed up and stops. `wanted` is
        an increasing list of rows.
        """
        begins, ready, stops = bounds
        predicted, n_state = np.full(measured.shape, np.nan), states.shape[1]
        visited = np.empty((len(wanted), n_state))
        phases: list[tuple[Ints, Ints, StatePrior | None]] = [(begins, stops, None)]
        if self.prior is not None:
            phases = [(begins, ready, self.prior), (ready, stops, None)]
        for first, stop, prior in phases:
            segments = Segments.between(table.values, first, stop, measured, table.estimated)
            n = len(segments.rows)
            length = _BLOCK_VALUES // (n_state + 1) + 1 if len(wanted) and not prior else n + 1
            for part in (segments.part(slice(i, i + length)) for i in range(0, n, length)):
                seen = np.empty((len(part.rows), n_state if len(wanted) else 0))
                if prior is None:
                    predicted[part.rows] = run(self.predictor, part, states, seen)
                else:
                    predicted[part.rows] = estimate(self.predictor, prior, part, states, seen)
                if len(wanted):
                    places = np.minimum(np.searchsorted(wanted, part.rows), len(wanted) - 1)
                    found = wanted[places] == part.rows
                    visited[places[found]] = seen[found]
        return Filtered(predicted, states, visited)
