"""What is known of a record's columns, sampling and lags."""

from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .categories import Categories
from .clock import Clock
from .lags import NO_FEEDBACK, Feedback, Lags


class Schema(NamedTuple):
    """How a record's columns become signals, and which of their lags a model reads."""

    columns: Ints  # each signal's column in X
    labels: list[Any]  # each signal's label
    outputs: Ints  # the signals that are measured outputs
    lags: Lags
    group: int | None
    time: int | str | None
    clock: Clock
    library: str | None
    n_columns: int  # of X, once its categories are coded
    units: Floats | None  # the gains and offsets that turn the outputs into y, if any do
    flat: bool  # whether y was one-dimensional
    copies: bool  # whether some input is an output over again
    column_labels: list[Any]  # of X as the user gives it
    categories: Categories
    leaps: Floats  # the largest moves of each signal that a join of two records may show
    n_rows: int  # of the training record; zero if that is not known

    @property
    def inputs(self) -> Ints:
        """The signals that are not outputs."""
        return np.flatnonzero(np.bincount(self.outputs, minlength=len(self.columns)) == 0)

    @property
    def used_inputs(self) -> Ints:
        """The inputs that have lags."""
        counts = np.bincount(self.lags.signal, minlength=len(self.columns))
        counts[self.outputs] = 0
        return np.flatnonzero(counts)

    @property
    def converts(self) -> bool:
        """Whether y is in other units than the output columns."""
        return self.units is not None and bool(np.any(self.units.T != (1, 0)))

    def in_target_units(self, signals: Floats) -> Floats:
        """Return signals with the outputs in y's units."""
        if self.units is not None and self.converts:
            signals = signals.copy()
            signals[:, self.outputs] = signals[:, self.outputs] * self.units[0] + self.units[1]
        return signals

    def signals(self, inputs: Floats, outputs: Floats | float = np.nan) -> Floats:
        """Return the signals of rows that have these inputs and outputs."""
        signals = np.empty((len(inputs), len(self.columns)))
        signals[:, self.inputs], signals[:, self.outputs] = inputs, outputs
        return signals

    def wired(self, lags: Lags) -> Feedback:
        """Return the features that predictions can be fed back to."""
        return NO_FEEDBACK if self.units is None else lags.feedback(self.outputs)

    def lags_by_label(self, signals: Ints) -> dict[Any, list[int]]:
        """Return some signals' lags, by label."""
        return {self.labels[s]: self.lags.of_signal(s) for s in signals}

    def check_feedback(self) -> None:
        """Refuse a schema whose predictions cannot be fed back."""
        if self.units is None:
            raise ValueError(
                "y is not the record's output column up to scale and offset, so predictions "
                "cannot be fed back: only one-step prediction is possible."
            )
        if self.copies:
            raise ValueError("An input is a copy of the output, and would leak it into a free run.")
