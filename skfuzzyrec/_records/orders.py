"""Choosing lags and delays from the training record."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from .._jit import Floats, Ints
from .fill import drop_incomplete, moments
from .lags import Lags, expand

_MAX_DELAY = 30
_MAX_ROWS = 20_000


def choose_lags(
    signals: Floats,
    starts: Ints,
    outputs: list[int],
    wanted: dict[int, tuple[Any, Any]],
    leaks: list[int],
) -> dict[int, tuple[Any, Any]]:
    """Replace each "auto" among the signals' (count, first lag) pairs by a number.

    Minimises the Bayesian information criterion of a one-step model, a signal at a time.
    The model is linear in each lagged signal and in a bump-shaped function of it, so that
    it also sees an input whose effect is even.
    """
    if not outputs:
        raise ValueError("Choosing lags needs the measured output among the columns of X.")
    signals, starts = signals[:_MAX_ROWS], starts[starts < _MAX_ROWS]
    run = int(np.diff(starts, append=len(signals)).max())
    most = int(np.clip(min(0.6 * len(signals) ** (1 / 3), run // 4), 1, 12))
    options = {}
    for s, (count, first) in wanted.items():
        counts = range(1, most + 1) if isinstance(count, str) else [count]
        delays = range(int(s in leaks), min(_MAX_DELAY, run // 8) + 2)
        options[s] = [
            (c, f) for f in (delays if isinstance(first, str) else [first]) for c in counts
        ]
    criterion = _Criterion(signals, starts, outputs, options)
    chosen = {
        s: max(own, key=lambda o: (len(_lags(o)), -abs(o[1] - 1))) for s, own in options.items()
    }
    for _ in range(2):
        for s in reversed(options):
            chosen[s] = min(options[s], key=lambda option: criterion({**chosen, s: option}))
    return chosen


def _lags(option: tuple[Any, Any]) -> list[int]:
    return expand(option[0], option[1], "Each of output_lags and input_lags")


class _Criterion:
    """The criterion of any choice among the options, from one covariance matrix."""

    def __init__(self, signals: Floats, starts: Ints, outputs: list[int], options: dict) -> None:
        reach = {s: sorted({k for o in own for k in _lags(o)}) for s, own in options.items()}
        lags = Lags.of(reach)  # type: ignore[arg-type]
        table = np.hstack([lags.table(signals, starts), signals[:, outputs]])
        table = drop_incomplete(table)
        if len(table) < 10:
            raise ValueError(
                f"Only {len(table)} rows have {lags.longest} samples of history: too few to "
                "choose lags from. Give them as numbers."
            )
        spread = table.std(axis=0)
        table = (table - table.mean(axis=0)) / np.where(spread > 0, spread, 1)
        self.n_rows, self.n_outputs = len(table), len(outputs)
        self.covariance = moments(np.hstack([np.exp(-0.125 * table**2), table])).covariance
        self.covariance += 1e-11 * np.eye(len(self.covariance))
        self.place = {pair: i for i, pair in enumerate(zip(*map(list, lags), strict=True))}

    def __call__(self, choice: dict[int, tuple[Any, Any]]) -> float:
        bumps = [self.place[s, k] for s, option in choice.items() for k in _lags(option)]
        plain = [i + len(self.covariance) // 2 for i in bumps]
        used = plain + bumps
        factor = np.linalg.cholesky(self.covariance[np.ix_(used, used)])
        explained = solve_triangular(factor, self.covariance[used, -self.n_outputs :], lower=True)
        total = self.covariance.diagonal()[-self.n_outputs :]
        return min(
            self.n_rows * np.log(np.maximum(total - (explained[:k] ** 2).sum(axis=0), 1e-10)).sum()
            + k * self.n_outputs * np.log(self.n_rows)
            for k in (len(plain), len(used))
        )
