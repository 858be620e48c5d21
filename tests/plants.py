"""Small generated plants, and plain versions of the compiled code to check it against."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from skfuzzyrec import NARXRegressor

# The plain NARX model, which fits in milliseconds.
narx = partial(NARXRegressor, output_lags=2, input_lags=2, delay=1, horizon=1)


def rmse(a, b):
    return np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2))


def tank(n=400, seed=0, noise=0.01):
    """A draining tank with a lagging pump, and noise on the level's sensor."""
    rng = np.random.default_rng(seed)
    pump = np.repeat(rng.uniform(0.5, 2.0, n), rng.integers(3, 12, n))[:n]
    level, flow = np.full(n, 1.5), 1.2
    for k in range(1, n):
        flow += 0.5 * (pump[k - 1] - flow)
        level[k] = level[k - 1] + 0.3 * (flow - np.sqrt(level[k - 1]))
    return pd.DataFrame({"pump": pump, "level": level + noise * rng.normal(size=n)})


def mixer(n=500, seed=0, noise=0.01):
    """Two inputs and two coupled outputs."""
    rng = np.random.default_rng(seed)
    u, y = rng.uniform(-1, 1, (n, 2)), np.zeros((n, 2))
    for k in range(1, n):
        y[k, 0] = 0.6 * y[k - 1, 0] + 0.3 * y[k - 1, 1] + np.tanh(2 * u[k - 1, 0])
        y[k, 1] = 0.5 * y[k - 1, 1] - 0.2 * y[k - 1, 0] + u[k - 1, 1] ** 2
    return pd.DataFrame(np.c_[u, y + noise * rng.normal(size=(n, 2))], columns=["a", "b", "p", "q"])


def lagging(u, time_constant):
    pole = np.exp(-1 / time_constant)
    return lfilter([1 - pole], [1, -pole], u - u[0]) + u[0]


def delayed(u, n):
    return np.r_[np.full(n, u[0]), u[: len(u) - n]]


def heater(n=4000, seed=0, dead_times=(5, 18)):
    """A steam heater with a lagging sensor. Returns the record and the output without noise."""
    rng = np.random.default_rng(seed)
    steam, feed = (
        np.repeat(rng.uniform(*span, n), rng.integers(50, 71, n))[:n]
        for span in ((20, 80), (8, 14))
    )
    heat = 9 * np.sqrt(delayed(steam, dead_times[0])) - 3 * delayed(feed, dead_times[1])
    clean = lagging(lagging(heat, 15) + 50, 4)
    return pd.DataFrame({"steam": steam, "feed": feed, "y": clean + rng.normal(0, 0.15, n)}), clean


def wiener(n=600, seed=0, noise=0.01):
    """A resonance behind a rectifier, whose sign the output's lags do not show."""
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-1, 1, n), rng.integers(2, 8, n))[:n]
    y = np.hypot(lfilter([0, 0.2], [1, -1.5, 0.7], u), 0.2)
    return pd.DataFrame({"u": u, "y": y + noise * rng.normal(size=n)})


def plain_bspline(x, spacing):
    """Equation (8), piece by piece."""
    h = spacing
    pieces = [
        (2 * h + x) ** 3,
        4 * h**3 - 6 * h * x**2 - 3 * x**3,
        4 * h**3 - 6 * h * x**2 + 3 * x**3,
        (2 * h - x) ** 3,
    ]
    return np.select([(i * h <= x) & (x < (i + 1) * h) for i in (-2, -1, 0, 1)], pieces) / (
        6 * h**3
    )


def plain_kernel(X, Y, spacing):
    return np.prod(plain_bspline(X[:, None] - Y, spacing) / (2 / 3), axis=2)


def plain_run(step, record, output, lags, start, stop):
    """Feed predictions back one row at a time. `lags` lists (column, lag) pairs."""
    record = np.array(record, dtype=float)
    for k in range(start, stop):
        record[k, output] = step(np.array([[record[k - lag, j] for j, lag in lags]]))[0]
    return record[:, output]


def two_tanks(n=1500, seed=0, noise=0.01, gain=1.0):
    """One tank drains into another. Returns the record and the level without noise."""
    rng = np.random.default_rng(seed)
    pump = np.repeat(rng.uniform(0.3, 1.5, n), rng.integers(10, 60, n))[:n]
    level, upper, flow = np.full(n, 0.8), 0.8, gain * pump
    for k in range(n - 1):
        level[k + 1] = level[k] + 0.15 * (np.sqrt(upper) - np.sqrt(level[k]))
        upper += 0.2 * (flow[k] - np.sqrt(upper))
    return pd.DataFrame({"pump": pump, "level": level + noise * rng.normal(size=n)}), level


def valves(n, seed, noise=0.25):
    """A main valve, and a weak one that moves with it unless the record is long."""
    rng = np.random.default_rng(seed)
    main, trim = (rng.uniform(0, 1, n).repeat(12)[:n] for _ in range(2))
    trim = trim if n > 500 else 0.97 * main + 0.03 * trim
    clean = lagging(delayed(2 * np.sqrt(main + 0.2) + 0.2 * trim, 1), 4)
    return pd.DataFrame({"main": main, "trim": trim, "y": clean + rng.normal(0, noise, n)}), clean


def overflowing(n, seed, noise=0.1):
    """A tank that can run dry and flow over."""
    rng = np.random.default_rng(seed)
    pump, level = rng.uniform(-1, 3, n).repeat(15)[:n], np.ones(n)
    for k in range(1, n):
        level[k] = np.clip(0.85 * level[k - 1] + 0.15 * pump[k - 1], 0, 2)
    return pd.DataFrame({"pump": pump, "y": level + rng.normal(0, noise, n)}), level


def silo(n, seed, noise=0.1):
    """A level that sums up a lagging, saturating flow."""
    rng = np.random.default_rng(seed)
    feed = rng.uniform(-1, 1, n).repeat(10)[:n]
    level = 5 + np.cumsum(lagging(delayed(0.2 * np.tanh(1.5 * feed), 1), 2))
    return pd.DataFrame({"feed": feed, "y": level + rng.normal(0, noise, n)}), level
