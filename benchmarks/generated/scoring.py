"""The errors of a model on a draw, and those of least squares that is told the truth."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter, lfiltic

from .draws import WARM_UP, Draw

Simulate = Callable[[pd.DataFrame], np.ndarray]

WORST = 10.0  # the error that a divergence or a refusal counts as
TOO_LARGE, BEHIND = 0.15, 1.1  # a fit misses above this error, or this many times ARX's
_SLIGHT = 0.3  # of the output's deviation: a smaller step response counts as this large
_ARX_ORDERS = (1, 2, 3, 4, 6, 8, 12, 16, 24)


class Errors(NamedTuple):
    """A free run's error over the outputs' deviation, and the step response's relative error."""

    free_run: float
    step: float

    def misses(self, arx: Errors) -> bool:
        """Tell whether the free run is poor, by itself or beside the best ARX model's."""
        return self.free_run > min(TOO_LARGE, BEHIND * arx.free_run)


def errors_of(simulate: Simulate, draw: Draw, outputs: list[str] | None = None) -> Errors:
    """Score a simulator, which is given records without their outputs after the warm-up."""
    outputs = outputs or draw.outputs

    def run(record: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        blind = record.copy()
        blind.loc[WARM_UP:, draw.outputs] = np.nan
        simulated = np.asarray(simulate(blind), dtype=float).reshape(len(record), -1)
        return simulated[WARM_UP:], record[outputs].to_numpy()[WARM_UP:]

    with np.errstate(all="ignore"):
        simulated, truth = run(draw.test)
        deviation = np.maximum(truth.std(axis=0), 0.1 * draw.told[outputs].std().to_numpy())
        free_run = np.sqrt(np.mean((simulated - truth) ** 2, axis=0)) / deviation
        response, truth = np.subtract(run(draw.stepped), run(draw.rest))[:, :, 0]
        size = max(np.sqrt(np.mean(truth**2)), _SLIGHT * deviation[0])
        step = np.sqrt(np.mean((response - truth) ** 2)) / size
    free_run, step = (np.fmin(own, WORST) for own in (free_run, step))
    return Errors(float(np.exp(np.log(free_run + 1e-12).mean())), float(step))


def best_arx(draw: Draw) -> Errors:
    """Return the errors of each output's best ARX model, whose order is chosen on the test."""
    best = [
        min(errors_of(_arx(draw, output, order), draw, [output]) for order in _ARX_ORDERS)
        for output in draw.outputs
    ]
    return Errors(float(np.exp(np.log([own.free_run for own in best]).mean())), best[0].step)


def _arx(draw: Draw, output: str, order: int) -> Simulate:
    def lagged(record: pd.DataFrame, firsts: dict[str, int]) -> np.ndarray:
        runs = record.groupby("run")
        columns = [runs[name].shift(k + i) for name, k in firsts.items() for i in range(order)]
        return np.column_stack([*columns, np.ones(len(record))])

    mean, told = draw.told.mean(), draw.told.copy()
    mean["run"] = 0
    if told[output].notna().mean() < 0.5:
        told[output] = told[output].interpolate()
    X = lagged(told - mean, {output: 1} | draw.dead_times)
    rows = told[output].notna().to_numpy() & ~np.isnan(X).any(axis=1)
    coefs = np.linalg.lstsq(X[rows], (told[output] - mean[output])[rows])[0]
    denominator = np.append(1, -coefs[:order])

    def simulate(record: pd.DataFrame) -> np.ndarray:
        record = record[told.columns] - mean
        drive, y = (
            lagged(record, draw.dead_times) @ coefs[order:],
            record[output].to_numpy(copy=True),
        )
        state = lfiltic([1], denominator, y[:WARM_UP][::-1])
        y[WARM_UP:] = lfilter([1], denominator, drive[WARM_UP:], zi=state)[0]
        return y + mean[output]

    return simulate
