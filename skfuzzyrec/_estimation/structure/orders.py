"""Choosing how many lags of each signal a one-step model reads."""

import numpy as np
from scipy.linalg import solve_triangular

from ..._jit import Floats, Ints
from ..._records.fill import drop_incomplete, moments
from ..._records.lags import Lags
from ..._records.record import Record
from ..regression import standardized

_FEWEST_ROWS = 10  # with fewer there is nothing to choose by
_SWEEPS = 2  # over the signals; a third seldom changes a choice
_BUMP = 0.125  # a bump two standard deviations wide: nearly a parabola, but bounded

Options = dict[int, list[list[int]]]  # for each signal, the lists of lags to choose among


def choose_orders(record: Record, outputs: Ints, options: Options) -> dict[int, list[int]]:
    """Choose an option for each signal. Where the record cannot tell, it is the first.

    Minimises the Bayesian information criterion of a one-step model, a signal at a time.
    The model is linear in each lagged signal and in a bump-shaped function of it, so that
    it also sees an input whose effect is even.
    """
    criterion = _Criterion(record, outputs, options)
    if criterion.n_rows < _FEWEST_ROWS:
        return {s: own[0] for s, own in options.items()}
    chosen = {s: max(own, key=len) for s, own in options.items()}
    for _ in range(_SWEEPS):
        for s in reversed(options):
            chosen[s] = min(options[s], key=lambda option: criterion({**chosen, s: option}))
    return chosen


def with_bumps(table: Floats) -> Floats:
    """Return a bump-shaped function of standardised lags, and then the lags."""
    return np.hstack([np.exp(-_BUMP * table**2), table])


class _Criterion:
    """The criterion of any choice among the options, from one covariance matrix."""

    def __init__(self, record: Record, outputs: Ints, options: Options) -> None:
        lags = Lags.of({s: sorted({k for own in options[s] for k in own}) for s in options})
        signals = standardized(record.signals)
        table = lags.table(signals, record.starts)
        # Taking the inputs as constant before a run keeps its early rows, and any step in them.
        early = (record.depth[:, None] < lags.lag) & ~np.isin(lags.signal, outputs)
        table = np.where(early, record.for_rows(signals[record.starts][:, lags.signal]), table)
        table = drop_incomplete(np.hstack([table, signals[:, outputs]]))
        self.n_rows, self.n_outputs = len(table), len(outputs)
        self.covariance = moments(with_bumps(table)).covariance if len(table) else np.zeros((0, 0))
        self.covariance += 1e-11 * np.eye(len(self.covariance))
        self.place = {pair: i for i, pair in enumerate(zip(*map(list, lags), strict=True))}

    def __call__(self, choice: dict[int, list[int]]) -> float:
        bumps = [self.place[s, k] for s, lags in choice.items() for k in lags]
        plain = [i + len(self.covariance) // 2 for i in bumps]
        used = plain + bumps
        factor = np.linalg.cholesky(self.covariance[np.ix_(used, used)])
        explained = solve_triangular(factor, self.covariance[used, -self.n_outputs :], lower=True)
        total = self.covariance.diagonal()[-self.n_outputs :]
        n, price = self.n_rows, self.n_outputs * np.log(self.n_rows)
        return min(
            n * np.log(np.maximum(total - (explained[:k] ** 2).sum(axis=0), 1e-10)).sum()
            + price * k * n / max(n - k - 1, 1e-9)  # the last factor corrects for few rows
            for k in (len(plain), len(used))
        )
