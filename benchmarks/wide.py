"""Fits of plants with many signals or lags, and the search on two threads.

Usage: python benchmarks/wide.py [TABLE ...]
"""

import sys
import time

import numpy as np
from records import publish, rmse
from scale import OURS
from scipy.signal import lfilter

from skfuzzyrec import NARXRegressor

N_ROWS, NOISE, DRIVERS = 3000, 0.05, 3
GIVEN = {"output_lags": 2, "input_lags": 2, "delay": 1}
MANY = {"output_lags": 100, "input_lags": 100, "delay": 1}
JOBS = {
    "Free run, 2 lags, 1 input, 1 output": (1, 1, GIVEN | {"horizon": None}),
    "Free run, 2 lags, 8 inputs, 8 outputs": (8, 8, GIVEN | {"horizon": None}),
    "Free run, 100 lags, 1 input, 1 output": (1, 1, MANY | {"horizon": None}),
    "Free run, 100 lags, 8 inputs, 8 outputs": (8, 8, MANY | {"horizon": None}),
    "No settings, 1 input, 1 output": (1, 1, {}),
    "No settings, 8 inputs, 8 outputs": (8, 8, {}),
    "No settings, 12 inputs, 1 output": (12, 1, {}),
    "No settings, 50 inputs, 1 output": (50, 1, {}),
    "No settings, 200 inputs, 1 output": (200, 1, {}),
    "One step, 2 lags, 16 inputs, 16 outputs": (16, 16, GIVEN | {"horizon": 1}),
    "One step, 16 inputs, 16 outputs": (16, 16, {"horizon": 1}),
}


def record(n_inputs: int, n_outputs: int, seed: int, n_rows: int = N_ROWS) -> np.ndarray:
    """Return outputs, then inputs. Each output is a resonance after a few saturating inputs."""
    plant, rng = np.random.default_rng(0), np.random.default_rng(seed)
    U = lfilter([0.7], [1, -0.7], rng.normal(size=(n_rows, n_inputs)), axis=0)
    Y = np.empty((n_rows, n_outputs))
    for y in Y.T:
        drivers = plant.permutation(n_inputs)[:DRIVERS]
        push = np.tanh(U[:, drivers]) @ plant.uniform(0.5, 1, len(drivers))
        radius, angle = plant.uniform(0.6, 0.9), plant.uniform(0.1, 0.6)
        y[:] = lfilter([0, 0.3, 0.2], [1, -2 * radius * np.cos(angle), radius**2], push)
    return np.c_[Y / Y.std(axis=0) + NOISE * rng.normal(size=Y.shape), U]


def fitted(
    model: str, n_inputs: int, n_outputs: int, settings: dict, n_rows: int = N_ROWS
) -> tuple[float, np.ndarray, float]:
    """Return a fit's seconds, its results on fresh rows, and their error over the noise."""
    train, test = np.split(record(n_inputs, n_outputs, 1, n_rows + N_ROWS), [n_rows])
    plant = NARXRegressor(OURS[model](random_state=0), **settings)
    start = time.perf_counter()
    plant.fit(train, train[:, :n_outputs])
    seconds = time.perf_counter() - start
    results = plant.predict(test) if plant.horizon == 1 else plant.simulate(test)
    return seconds, results, rmse(results, test[:, :n_outputs], skip=200) / NOISE


def wide() -> list[dict[str, object]]:
    """Time and error against the number of signals and lags."""

    def cell(model: str, job: str) -> str:
        seconds, _, error = fitted(model, *JOBS[job])
        return f"{seconds:.3g} s, error {error:.2f}"

    return [{"Fit": job} | {model: cell(model, job) for model in OURS} for job in JOBS]


def threads() -> list[dict[str, object]]:
    """Time a fit with no settings but `n_jobs`, which must not change the model."""

    def speed_up(model: str, *size: int) -> float:
        one, two = (fitted(model, *size[:2], {"n_jobs": n}, size[2]) for n in (1, 2))
        np.testing.assert_array_equal(one[1], two[1])
        return one[0] / two[0]

    return [
        {"Inputs, outputs and rows": f"{size[0]}, {size[1]} and {size[2]:,}"}
        | {model: speed_up(model, *size) for model in OURS}
        for size in [(1, 1, 1000), (1, 1, 3000), (1, 1, 10_000), (4, 4, 3000), (1, 1, 40_000)]
    ]


if __name__ == "__main__":
    for model in OURS:
        fitted(model, 1, 1, {}, 200)  # loads the compiled code
    for table in wide, threads:
        if table.__name__ in (sys.argv[1:] or [table.__name__]):
            publish(table.__name__, table())
