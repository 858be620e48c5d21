"""The fitted model: the one object that every tool works on."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .._records.clock import Runs
from .._records.endings import Endings, find_endings
from .._records.lags import Lags
from .._records.parsing import read_record
from .._records.record import History, Record
from .._records.schema import Schema
from .._records.tables import Table
from .equilibrium import rest_state
from .loop import Loop
from .median import median
from .member import Filtered, LagTable, Member
from .predictor import Predictor
from .recursion import Segments, run

_FORGOTTEN = 2000  # rows after which a noise filter has forgotten how it started
MOST_KEPT = 10_000  # rows of a history
_NO_ROWS = np.zeros(0, dtype=np.int64)


class Model(NamedTuple):
    """A dynamic model with a state, in the user's units.

    It predicts the median of its members' predictions. Its state x is their states side by
    side, then a delay line of past inputs.
    """

    schema: Schema
    members: tuple[Member, ...]
    center: Floats  # each output's mean in training
    spread: Floats  # and its standard deviation
    warm_up: int  # the rows that a new run's state is estimated from
    holds_inputs: bool  # whether a missing input keeps its last value, or is estimated
    endings: Endings  # of the training record

    @classmethod
    def of_lags(cls, schema: Schema, member: Member, endings: Endings | None = None) -> Model:
        """Return the plain NARX model, whose state is its measured lags."""
        feedback, n_outputs = schema.lags.feedback(schema.outputs), len(schema.outputs)
        center, spread = np.zeros(n_outputs), np.ones(n_outputs)
        center[feedback.output] = member.moments.mean[feedback.feature]
        spread[feedback.output] = member.moments.deviation[feedback.feature]
        spread = np.where(spread > 0, spread, np.maximum(np.abs(center), 1))
        return cls(schema, (member,), center, spread, schema.lags.longest, False, endings or {})

    @property
    def delay_line(self) -> Lags:
        """The past inputs at the end of x."""
        lags, inputs = self.schema.lags, self.schema.used_inputs
        return Lags.of({s: range(1, max(lags.of_signal(s)) + 1) for s in inputs})

    @property
    def n_state(self) -> int:
        """The length of x."""
        return sum(member.predictor.n_state for member in self.members) + len(self.delay_line.lag)

    def loop(self, member: Member) -> Loop:
        """Return how the state and the inputs reach a member's map."""
        return Loop.of(member.predictor.wiring, member.lags, self.schema.inputs)

    def usual_signals(self) -> tuple[Floats, Floats]:
        """Return each signal's training mean and deviation; zero and infinity if it is unused."""
        center = np.zeros(len(self.schema.columns))
        spread = np.full(len(self.schema.columns), np.inf)
        for member in self.members:
            deviation = member.moments.deviation
            center[member.lags.signal] = member.moments.mean
            spread[member.lags.signal] = np.where(deviation > 0, deviation, np.inf)
        center[self.schema.outputs], spread[self.schema.outputs] = self.center, self.spread
        return center, spread

    def first_known(self, record: Record) -> Floats:
        """Return each signal's first value in each run; if it has none, its training mean."""
        runs = (record.signals[a:b] for a, b in zip(record.starts, record.stops, strict=True))
        firsts = np.array([run[np.isnan(run).argmin(axis=0), range(run.shape[1])] for run in runs])
        return np.where(np.isnan(firsts), self.usual_signals()[0], firsts)

    def limited(self, outputs: Floats) -> Floats:
        """Return outputs held within their bounds."""
        return self.members[0].predictor.limited(outputs)

    def with_predictors(self, predictors: Iterable[Predictor]) -> Model:
        """Return the model whose members have these predictors."""
        pairs = zip(self.members, predictors, strict=True)
        return self._replace(members=tuple(m._replace(predictor=p) for m, p in pairs))

    def read(self, X: Any, role: str = "X") -> tuple[Table, Record, Runs]:
        """Read a record, after the end of any experiment in training that it continues."""
        table = X if isinstance(X, Table) else Table(X, role)
        return table, *read_record(self.schema, table, self.endings)

    def initial_state(self, history: History) -> Floats:
        """Return x for the row after a history. `at_rest` gives that of an operating point."""
        record = self.held(self.record_of(history))
        parts = []
        for member, state in zip(self.members, self.final_states(record), strict=True):
            wiring, outputs = member.predictor.wiring, self.schema.outputs
            depths = np.diff(wiring.bounds)[: len(outputs)]
            register = Lags.of({s: range(1, n + 1) for s, n in zip(outputs, depths, strict=True)})
            lagged = state[: len(register.lag)]
            np.copyto(lagged, self._recent(record, register), where=np.isnan(lagged))
            parts.append(state)
        return np.concatenate([*parts, self._recent(record, self.delay_line)])

    def step(self, x: Floats, u: Floats, y: Floats | None = None) -> tuple[Floats, Floats]:
        """Return the next state and the predicted y. A measured y corrects that state."""
        schema, line = self.schema, self.delay_line
        *states, past = np.split(x.copy(), np.cumsum([m.predictor.n_state for m in self.members]))
        recent = np.full((schema.lags.longest + 1, len(schema.columns)), np.nan)
        recent[line.lag, line.signal], recent[0, schema.inputs] = past, u
        measured = np.full((1, len(schema.outputs)), np.nan if y is None else y, dtype=float)
        predicted = []
        for member, state in zip(self.members, states, strict=True):
            row, zero = recent[member.lags.lag, member.lags.signal][None], np.zeros(1, np.int64)
            segment = Segments(row, zero, zero, 1, measured)
            predicted.append(run(member.predictor, segment, state[None])[0])
        return np.concatenate([*states, recent[line.lag - 1, line.signal]]), median(predicted)

    def at_rest(self, inputs: Floats) -> History:
        """Return the history of a plant that has settled under constant inputs."""
        rests = [rest_state(self, member, inputs) for member in self.members]
        outputs = median([rest[: len(self.center)] for rest in rests])
        n = max(self.schema.lags.longest, 1)
        states = [m.predictor.steady_state(r) for m, r in zip(self.members, rests, strict=True)]
        return History(self.schema.signals(np.tile(inputs, (n, 1)), outputs), tuple(states), n)

    def endings_of(self, record: Record, runs: Runs, extra: int = 0) -> Endings:
        """Return the end of each experiment, with the states from at least `extra` rows before.

        They also come before any last rows without an output, which may yet be forecast.
        """

        def history(run: int) -> History:
            last = record.signals[
                max(record.starts[run], record.stops[run] - MOST_KEPT) : record.stops[run]
            ]
            measured = np.flatnonzero(~np.isnan(last[:, self.schema.outputs]).all(axis=1))
            n_unmeasured = len(last) - 1 - int(measured.max(initial=-1))
            return self.history_of(record, run, min(max(extra, n_unmeasured), MOST_KEPT))

        return find_endings(record, runs, history)

    def history_of(self, record: Record, run: int, extra: int = 0) -> History:
        """Return the end of a run, with the states from `extra` rows before that."""
        record, longest = self.held(record.alone(run)), max(self.schema.lags.longest, 1)
        if (n_rows := self.n_remembered(len(record.signals), extra)) < len(record.signals):
            record = Record.of_run(record.signals[-n_rows:])
        first = n_rows - extra
        if first < max(self.ready(record, clipped=False)[0], longest):
            return record.histories.get(0, History(record.signals))._replace(
                signals=record.signals.copy()
            )
        states = self.final_states(record._replace(signals=record.signals[:first]))
        return History(record.signals[first - longest :].copy(), tuple(states), longest)

    def n_remembered(self, n_rows: int, extra: int = 0) -> int:
        """Return how many last rows of a run set the states of its last `extra` rows."""
        kept = max(self.warm_up, 1) + extra + _FORGOTTEN
        forgets = n_rows > kept + self.warm_up and all(m.prior is None for m in self.members)
        return kept if forgets else n_rows

    def record_of(self, history: History, future: Floats | None = None) -> Record:
        """Return the record of a history and any rows after it."""
        signals = history.signals if future is None else np.concatenate([history.signals, future])
        return Record.of_run(signals)._replace(histories={0: history})

    def held(self, record: Record) -> Record:
        """Return the record with missing inputs held, if this model holds them."""
        return record.holding(self.schema.used_inputs) if self.holds_inputs else record

    def ready(self, record: Record, clipped: bool = True) -> Ints:
        """Return the row at which each run's state is known: after its warm-up or its history."""
        ready = record.starts + self.warm_up
        for index, history in record.histories.items():
            if history.states:
                ready[index] = record.starts[index] + history.first
        return np.minimum(ready, record.stops) if clipped else ready

    def table(self, member: Member, record: Record, blind: Ints | None = None) -> LagTable:
        """Return a member's lags of a record whose inputs are already `held`."""
        blind = record.stops if blind is None else blind
        return member.table(record, self.schema.outputs, blind, self.holds_inputs)

    def filter(
        self,
        index: int,
        record: Record,
        table: LagTable | None = None,
        ready: Ints | None = None,
        stops: Ints | None = None,
        wanted: Ints = _NO_ROWS,
    ) -> Filtered:
        """Let one member follow a `held` record's measurements, in each run up to its stop."""
        member = self.members[index]
        ready = self.ready(record) if ready is None else ready.copy()
        begins, states = record.starts.copy(), member.fresh_states(len(record.starts))
        for at, history in record.histories.items():
            if history.states:
                begins[at] += history.first
                ready[at], states[at] = begins[at], history.states[index]
        stops = np.maximum(record.stops if stops is None else stops, begins)
        measured = np.ascontiguousarray(record.signals[:, self.schema.outputs])
        bounds = begins, np.minimum(ready, stops), stops
        return member.filter(table or self.table(member, record), measured, states, bounds, wanted)

    def features(self, index: int, record: Record) -> Floats:
        """Return what one member's map is given on each of the record's own rows."""
        member, record = self.members[index], self.held(record)
        table, wiring = self.table(member, record), member.predictor.wiring
        features = np.pad(table.values, [(0, 0), (0, member.predictor.n_hidden)])
        if self.schema.units is None or self.is_tabulated(member, record.signals):
            return member.moments.fill(features)
        rows = record.between(record.firsts, record.stops)
        fed = self.filter(index, record, table, wanted=rows).visited[:, wiring.slots]
        places = np.ix_(rows, wiring.features)
        features[places] = np.where(np.isnan(fed), features[places], fed)
        return features

    def final_states(self, record: Record) -> list[Floats]:
        """Return each member's state after a `held` record's last run."""
        return [
            member.fresh_states(1)[0]
            if self.is_tabulated(member, record.signals)
            else self.filter(i, record).finals[-1]
            for i, member in enumerate(self.members)
        ]

    def is_tabulated(self, member: Member, signals: Floats) -> bool:
        """Tell whether the lags of these signals hold a member's whole state."""
        return member.has_lags_only and not np.isnan(signals[:, self.schema.outputs]).any()

    def _recent(self, record: Record, lags: Lags) -> Floats:
        """Return some lags for the row after a run; before the run, its first values."""
        return record.signals[np.maximum(len(record.signals) - lags.lag, 0), lags.signal]
