"""What moves a generated plant, and what spoils its measurements."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter

EXCITATIONS = {
    "steps": 8, "two levels": 2, "multisine": 2, "sweep": 1, "filtered noise": 3,
    "daily cycle": 1.5, "trend": 1, "rare events": 1, "one step": 0.5, "batches": 1.5,
}  # fmt: skip
NOISES = {"white": 5, "coloured": 3, "drifting": 1.5, "heavy-tailed": 1, "quantised": 1}
FAULTS = {
    "none": 12, "gaps": 1.5, "spikes": 1.5, "fill values": 1, "frozen": 1.5, "shutdown": 1,
    "sparse": 1,
}  # fmt: skip
COMPUTED = {
    "average": lambda y, u: y.rolling(6, min_periods=1).mean(),
    "filter": lambda y, u: y.ewm(alpha=0.7).mean(),
    "difference": lambda y, u: y.diff().fillna(0),
    "gap to an input": lambda y, u: u - y,
    "product": lambda y, u: y * u,
    "curve": lambda y, u: np.exp((y - y.mean()) / (2 * y.std())),
    "moving maximum": lambda y, u: y.rolling(4, min_periods=1).max(),
}


def coloured(rng: Generator, n: int, pole: float) -> np.ndarray:
    """Return a stationary first-order autoregression of unit variance."""
    shocks = rng.normal(size=n) * np.sqrt(1 - pole**2)
    return lfilter([1], [1, -pole], shocks, zi=[pole * rng.normal()])[0]


def steps(rng: Generator, n: int, hold: float) -> np.ndarray:
    """Return random levels within one, each held for about so many samples."""
    lengths = rng.integers(max(int(hold / 2), 1), int(1.5 * hold) + 2, n)
    return np.repeat(rng.uniform(-1, 1, n), lengths)[:n]


def excitation(rng: Generator, kind: str, n: int, hold: float) -> np.ndarray:
    """Return one input, mostly within one, which moves about every `hold` samples."""
    k = np.arange(n)
    if kind == "two levels":
        return np.sign(steps(rng, n, hold / 2))
    if kind == "multisine":
        period = int(max(10 * hold, n / 4))
        lines = np.arange(1, max(int(period / hold), 4) + 1)[:, None]
        u = np.sin(2 * np.pi * (lines * k / period + rng.uniform(size=lines.shape))).sum(axis=0)
        return 0.5 * u / np.sqrt(len(lines) / 2)
    if kind == "sweep":
        frequency = np.geomspace(0.3 / hold, min(8 / hold, 2.0), n)[:: rng.choice([-1, 1])]
        return np.sin(np.cumsum(frequency) * rng.uniform(0.7, 1.3) + rng.uniform(0, 7))
    if kind == "filtered noise":
        return 0.45 * coloured(rng, n, np.exp(-2 / hold))
    if kind == "daily cycle":
        day = np.sin(2 * np.pi * k / (4 * hold) + rng.uniform(0, 7))
        return 0.6 * day + 0.25 * coloured(rng, n, np.exp(-1 / hold))
    if kind == "trend":
        return rng.choice([-1, 1]) * np.linspace(-0.7, 0.7, n) + 0.3 * steps(rng, n, hold)
    if kind == "rare events":
        events = np.maximum(steps(rng, n, hold / 3) - 0.8, 0)
        return 8 * events - 0.3
    if kind == "one step":
        return np.where(k > n * rng.uniform(0.1, 0.3), 0.6, -0.3)
    if kind == "batches":  # a recipe of ramps, which each batch follows in its own way
        return np.interp(k, np.linspace(0, n, 6), [-0.8, 0.6, 0.7, 0, 0.3, -0.5]) * rng.uniform(
            0.7, 1.2
        ) + 0.25 * steps(rng, n, hold)
    return steps(rng, n, hold)


def idle_tag(rng: Generator, kind: str, n: int, like: np.ndarray) -> np.ndarray:
    """Return a signal that does nothing to the plant."""
    if kind == "walk":
        return rng.normal(size=n).cumsum() / np.sqrt(n)
    if kind == "periodic":
        return np.sin(np.arange(n) / 7.6 + rng.uniform(0, 7))
    if kind == "like an input":
        return like + 0.4 * coloured(rng, n, 0.9)
    return rng.normal(size=n)


def noise(rng: Generator, kind: str, n: int, pole: float) -> np.ndarray:
    """Return noise of about unit variance; `pole` is its colour, if it has one."""
    white = rng.normal(size=n)
    if kind == "coloured":
        return coloured(rng, n, pole) + 0.1 * white
    if kind == "drifting":
        walk = rng.normal(size=n).cumsum() + np.sqrt(n) * np.linspace(0, rng.normal(0, 2), n)
        return (walk - walk.mean()) / walk.std() + 0.1 * white
    return rng.standard_t(3, n) / np.sqrt(3) if kind == "heavy-tailed" else white


def with_faults(
    rng: Generator, kind: str, X: pd.DataFrame, outputs: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the record with faults, and the same with NaN in their place."""
    n, signals, spoilt = len(X), [name for name in X if name != "run"], X.copy()
    length = max(int(n * rng.uniform(0.02, 0.06)), 2)
    spans = [(k, k + length) for k in rng.integers(1, n - length, rng.integers(1, 5))]
    scattered = rng.uniform(size=n) < 0.015
    columns = signals if rng.uniform() < 0.5 else outputs[:1]
    for start, stop in spans:
        if kind == "gaps":
            spoilt.loc[start:stop, columns] = np.nan
        elif kind == "frozen":
            spoilt.loc[start:stop, columns] = spoilt.loc[start - 1, columns].to_numpy()
        elif kind == "shutdown":
            spoilt.loc[start:stop, signals] = (X[signals].min() - 3 * X[signals].std()).to_numpy()
    if kind == "spikes":
        size = rng.choice([-1, 1], n) * rng.uniform(3, 10, n) * X[outputs[0]].std()
        spoilt[outputs[0]] += scattered * size
    elif kind == "fill values":
        spoilt.loc[scattered, rng.choice(["u1", outputs[0]])] = rng.choice([-9999.0, 1e6])
    elif kind == "sparse":
        spoilt.loc[np.arange(n) % rng.integers(3, 12) > 0, outputs] = np.nan
    marked = spoilt.where(spoilt == X)
    if kind == "frozen":  # a held value is wrong or right by chance, and is no measurement
        for start, stop in spans:
            marked.loc[start:stop, columns] = np.nan
    return spoilt, marked
