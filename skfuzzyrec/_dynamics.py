"""A fitted one-step model, run over records: one step, k steps or free."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from ._jit import Bools, Floats, Ints
from ._model.noise import Noise
from ._model.recursion import Course, Network, run, windows
from ._records.fill import Moments, incomplete_rows
from ._records.lags import Lags
from ._records.layout import Layout, Record
from ._records.tables import Table, labelled

_MAX_STEPS = 2**22  # in one course, to bound memory
_RUNAWAY = 4e6  # standard deviations of the output in training


class DivergenceWarning(RuntimeWarning):
    """A simulation grew without bound; its values are NaN from the named step on.

    Examples
    --------
    >>> import warnings
    >>> from skfuzzyrec import DivergenceWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", DivergenceWarning)  # raise it instead
    """


class Filtered(NamedTuple):
    """The one-step predictor's view of a record."""

    predicted: Floats
    errors: Floats  # as the noise network saw them
    record: Record  # with each missing output replaced by its prediction


class Dynamics(NamedTuple):
    """Everything that running a model takes. Features and outputs are in the user's units."""

    layout: Layout
    plant: Any  # one of our networks, or any fitted regressor
    noise: Noise
    moments: Moments
    last_errors: Floats  # beside the layout's history

    @property
    def feedback(self) -> Ints:
        """A (feature, output, lag) triple for each feature that is a past output."""
        return self.layout.lags.feedback(self.layout.outputs)

    @property
    def output_moments(self) -> tuple[Floats, Floats]:
        """Each output's mean and standard deviation in training, as its lags show them."""
        mean, spread = np.zeros(len(self.layout.outputs)), np.full(len(self.layout.outputs), 1.0)
        feature, output, _ = self.feedback.T
        mean[output], spread[output] = (
            self.moments.mean[feature],
            np.sqrt(self.moments.covariance[feature, feature]),
        )
        return mean, np.where(spread > 0, spread, np.maximum(np.abs(mean), 1))

    def recursive(self) -> "Dynamics":
        """Return self, if predictions can be fed back."""
        if self.layout.units is None:
            raise ValueError(
                "y is not the record's output column up to scale and offset, so predictions "
                "cannot be fed back: only one-step prediction is possible."
            )
        if self.layout.copies:
            raise ValueError("An input is a copy of the output, and would leak it into a free run.")
        return self

    def judged(self, record: Record, horizon: int | None, measured: bool = True) -> Bools:
        """Mark the rows that `ahead` predicts at the full horizon, and whose outputs are known."""
        rows = record.depth >= self.layout.lags.longest + (horizon or 1) - 1
        rows[: record.n_history] = False
        if horizon is None:
            rows[record.warm_up(self.layout.lags.longest)] = False
        return rows & ~(measured & np.isnan(record.signals[:, self.layout.outputs]).any(axis=1))

    def reported(self, predicted: Floats) -> Floats:
        """Warn of a divergence, and give the result y's shape."""
        lost = incomplete_rows(predicted)
        if len(lost):
            message = f"The model diverged at step {lost[0]}; {len(lost)} results are NaN."
            warnings.warn(message, DivergenceWarning, stacklevel=3)
        return predicted[:, 0] if self.layout.flat else predicted

    def labelled(self, predicted: Floats, library: str | None, index: Any) -> Any:
        """Return `reported` values, labelled like the user's data."""
        labels = [self.layout.labels[s] for s in self.layout.outputs]
        return labelled(self.reported(predicted), labels, library, index)

    def forecast(self, future: Any, history: Any) -> Any:
        """Continue a history, or the training record, over future inputs or a count of steps."""
        model, clock, library = self, self.layout.clock, self.layout.library
        if history is not None:
            record, clock = self.layout.read_outputs(table := Table(history, "history"))
            model, library = self.after(record), table.library
        n, longest = len(model.layout.history), self.layout.lags.longest
        if n < longest:
            raise ValueError(f"The history ends in a run of {n} rows, but the lags need {longest}.")
        signals, given = self.layout.read_future(future)
        record = Record(np.concatenate([model.layout.history, signals]), np.zeros(1, np.int64), n)
        predicted = model.launcher(record, np.arange(n))(np.array([n]), record.stops)[1]
        if given is not None and given.library:
            return self.labelled(predicted, given.library, given.index)
        return self.labelled(
            predicted, library, clock.following(len(signals)) if library == "pandas" else None
        )

    def filter(self, record: Record) -> Filtered:
        """Predict each row one step ahead, going on through missing measurements."""
        layout, feedback, n = self.layout, self.feedback, record.n_history
        table = layout.lags.table(record.signals, record.starts)
        measured = np.ascontiguousarray(record.signals[:, layout.outputs])
        rows, depth = windows(np.append(n, record.starts[1:]), record.stops)
        broken = incomplete_rows(table[n:]) + n
        lost = np.isnan(table[broken])
        fed = np.zeros_like(lost)
        fed[:, feedback[:, 0]] = feedback[:, 2] <= depth[broken - n, None]
        table[broken] = np.where(lost & fed, np.nan, self.moments.fill(table[broken]))
        measured[broken[(lost & ~fed).any(axis=1)]] = np.nan  # an estimated row's error is no noise

        errors = np.zeros_like(measured)
        errors[:n] = self.last_errors[len(self.last_errors) - n :]
        predicted = record.signals[:, layout.outputs]
        course = Course(table, rows, depth, feedback, measured, self._recalled(errors, record))
        predicted[n:], errors[n:] = self._run(course)
        signals = record.signals.copy()
        outputs = signals[:, layout.outputs]
        signals[:, layout.outputs] = np.where(np.isnan(outputs), predicted, outputs)
        return Filtered(predicted, errors, record._replace(signals=signals))

    def ahead(self, record: Record, horizon: int | None) -> Floats:
        """Predict each row from the measurements `horizon` rows before it, or run free.

        A run's first rows are its warm-up, and are predicted one step ahead. Rows that
        follow them by less than the horizon are predicted from them.
        """
        if horizon is not None and not (isinstance(horizon, int | np.integer) and horizon > 0):
            raise ValueError(f"horizon must be a positive integer or None; got {horizon!r}.")
        if horizon == 1:
            return self.filter(record).predicted
        longest, stops = self.layout.lags.longest, record.stops
        firsts = record.starts + longest
        if horizon is None:
            firsts[0] += record.n_history
        firsts = np.minimum(firsts, stops)
        reach = len(record.signals) if horizon is None else min(horizon, len(record.signals))
        warm = windows(record.starts, firsts)[0]
        later = windows(firsts + 1, np.maximum(stops - reach + 1, firsts + 1))[0]
        launch = self.launcher(
            record, needed=warm if horizon is None else None, noisy=horizon is not None
        )

        out = np.empty((len(record.signals), len(self.layout.outputs)))
        starts, ends = (
            np.append(warm, firsts),
            np.append(warm + 1, np.minimum(firsts + reach, stops)),
        )
        for origins in np.array_split(later, 1 + len(later) * reach // _MAX_STEPS):
            rows, predicted = launch(np.append(starts, origins), np.append(ends, origins + reach))
            n = len(rows) - len(origins) * reach
            out[rows[:n]], out[origins + reach - 1] = (
                predicted[:n],
                predicted[n + reach - 1 :: reach],
            )
            starts = ends = starts[:0]
        return out

    def launcher(self, record: Record, needed: Ints | None = None, noisy: bool = True) -> Any:
        """Return a function that runs free through windows of a record, given their bounds.

        It gives each step's row and prediction. A window starts from the measurements before
        it, which are all among the `needed` rows if those are given.
        """
        layout, feedback = self.layout, self.feedback
        noise = self.noise if noisy else self.noise.muted()
        past = np.zeros((0, 0))
        known = record.signals if needed is None else record.signals[needed]
        if noise.order or np.isnan(known[:, layout.outputs]).any():
            _, errors, record = self._replace(noise=noise).filter(record)
            past = self._recalled(errors, record)
        table = layout.lags.table(record.signals, record.starts)
        if np.isnan(record.signals[:, layout.inputs]).any():
            # Estimated from the inputs alone: the outputs here may lie beyond a window's start.
            rows = incomplete_rows(table)
            blind = table[rows]
            blind[:, feedback[:, 0]] = np.nan
            blind = self.moments.fill(blind)
            blind[:, feedback[:, 0]] = table[rows][:, feedback[:, 0]]
            table[rows] = blind
        warm = windows(
            record.starts, np.minimum(record.starts + layout.lags.longest, record.stops)
        )[0]
        table[warm] = self.moments.fill(table[warm])

        def launch(starts: Ints, stops: Ints) -> tuple[Ints, Floats]:
            course = Course(table, *windows(starts, stops), feedback, past_errors=past)
            return course.rows, self._replace(noise=noise)._run(course)[0]

        return launch

    def after(self, record: Record, extra: int = 0) -> "Dynamics":
        """Return the model with the end of this record as its history, `extra` rows longer."""
        n = max(self.layout.lags.longest, self.noise.order) + extra
        recent = record.tail(n + 2000)  # by then the noise filter has forgotten its start
        known = record.n_history if recent.start == 0 else 0
        filtered = self.filter(Record(record.signals[recent], np.zeros(1, np.int64), known))
        layout = self.layout._replace(history=filtered.record.signals[-n:].copy())
        return self._replace(layout=layout, last_errors=filtered.errors[-n:].copy())

    def _recalled(self, errors: Floats, record: Record) -> Floats:
        """Return E(k) for each row."""
        if not self.noise.order:
            return np.zeros((0, 0))
        lags = Lags.of({o: range(1, self.noise.order + 1) for o in range(errors.shape[1])})
        return np.nan_to_num(lags.table(errors, record.starts), copy=False)

    def _run(self, course: Course) -> tuple[Floats, Floats]:
        """Return the predictions, NaN from where a window diverges, and the errors."""
        if isinstance(self.plant, Network):
            predicted, errors = run(self.plant, self.noise, course)
        else:
            predicted = self._run_foreign(course)
            errors = np.zeros_like(predicted)
        if not len(course.measured) and (wild := self._wild(predicted)).any():
            steps = np.arange(len(wild))
            since = steps - np.maximum.accumulate(np.where(wild, steps, -len(wild)))
            predicted[since <= course.depth] = np.nan
        return predicted, errors

    def _wild(self, predicted: Floats) -> Bools:
        mean, spread = self.output_moments
        limit, fed = np.full(len(mean), np.inf), self.feedback[:, 1]
        limit[fed] = _RUNAWAY * spread[fed]
        return ~(np.abs(predicted - mean) <= limit).all(axis=1)

    def _run_foreign(self, course: Course) -> Floats:
        """Run any regressor, with one call of `predict` for all the steps that can share it."""
        table, rows, depth, feedback, measured, _ = course
        steps, wave = np.arange(len(rows)), depth
        if len(measured):  # a step waits only if it lacks a measurement
            waits = np.isnan(table[rows]).any(axis=1)
            wave = steps - np.maximum.accumulate(np.where(waits, 0, steps))
        predicted = np.full((len(rows), len(self.layout.outputs)), np.nan)
        feature, output, lag = feedback.T
        order = np.argsort(wave, kind="stable")
        for now in np.split(order, np.flatnonzero(np.diff(wave[order])) + 1):
            X = table[rows[now]]
            fed = (lag <= depth[now, None]) & (np.isnan(X[:, feature]) | (not len(measured)))
            X[:, feature] = np.where(
                fed, predicted[(now[:, None] - lag) * fed, output], X[:, feature]
            )
            alive = (np.abs(X) < 1e30).all(axis=1)  # some regressors work in single precision
            if alive.any():
                predicted[now[alive]] = np.reshape(self.plant.predict(X[alive]), (alive.sum(), -1))
        return predicted
