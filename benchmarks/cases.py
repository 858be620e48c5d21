"""Records that tempt a fit to drop a cause, keep a leak or learn a controller, on many seeds.

Usage: python benchmarks/cases.py [--seeds FIRST STOP] [--only CASE ...] [--jobs N] [--publish]

Each case fits with no settings, and returns a figure and whether that is right. The tests run
the same cases on a few seeds.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from generated.signals import coloured, steps
from joblib import Parallel, delayed
from numpy.random import Generator
from records import markdown, publish
from scipy.signal import lfilter

from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXRegressor, SVRNeuroFuzzyRegressor

OURS = {"neuro-fuzzy": SVRNeuroFuzzyRegressor, "MLP": AdaptiveSlopeMLPRegressor}
N = 900
WARM_UP = 50

Fit = Callable[[pd.DataFrame], NARXRegressor]
Verdict = tuple[float, bool]
CASES: dict[str, Callable[[Fit, Generator], Verdict]] = {}


def case(function: Callable[[Fit, Generator], Verdict]) -> Callable[[Fit, Generator], Verdict]:
    """Register a case under its function's name."""
    CASES[function.__name__] = function
    return function


def lag(u: np.ndarray, time_constant: float, dead_time: int = 1) -> np.ndarray:
    """Return a first-order lag that starts at rest."""
    pole = np.exp(-1 / time_constant) if time_constant else 0.0
    return lfilter([0] * dead_time + [1 - pole], [1, -pole], u - u[0]) + u[0]


def moves(rng: Generator, n: int = N) -> np.ndarray:
    """Return random steps of 10 to 30 samples."""
    return steps(rng, n, 20)


def noisy(X: pd.DataFrame, rng: Generator, deviation: float) -> pd.DataFrame:
    """Return a record with white noise on its output."""
    return X.assign(y=X.y + rng.normal(0, deviation, len(X)))


def error(model: NARXRegressor, clean: pd.DataFrame) -> float:
    """Return the free run's root mean square error on a record without noise."""
    simulated = model.simulate(clean, warm_up=WARM_UP)
    return float(np.sqrt(np.mean((simulated - clean.y)[WARM_UP:] ** 2)))


def within(value: float, low: float, high: float) -> Verdict:
    """Return a figure, and whether it lies in a range."""
    return float(value), bool(low <= value <= high)


def gain(model: NARXRegressor, n: int = 150) -> float:
    """Return the response to a step in u about zero, after so many samples."""
    low, high = (
        pd.DataFrame({"u": np.r_[np.full(5, -0.25), np.full(n, u)]}) for u in (-0.25, 0.25)
    )
    return 2 * float((model.simulate(high) - model.simulate(low)).iloc[-1])


@case
def closed_at_weekends(fit: Fit, rng: Generator) -> Verdict:
    """Keep a stop that an input explains."""

    def record() -> pd.DataFrame:
        hour, T = np.arange(N), 15 + 5 * moves(rng)
        is_open = 1.0 * (hour // 24 % 7 < 5)
        return pd.DataFrame({"open": is_open, "T": T, "y": is_open * (50 + 2 * lag(T, 4)) + 5})

    return within(error(fit(noisy(record(), rng, 0.3)), record()), 0, 1)


@case
def frozen_logger(fit: Fit, rng: Generator) -> Verdict:
    """Leave out the stretches where all the signals repeat their last values."""
    train, test = (pd.DataFrame({"u": u, "y": 2 * lag(u, 10)}) for u in (moves(rng), moves(rng)))
    train += rng.normal(0, [0.01, 0.02], train.shape)
    for start in np.arange(4) * 200 + rng.integers(50, 150, 4):
        train.iloc[start : start + 60] = train.iloc[start - 1].to_numpy()
    return within(error(fit(train), test), 0, 0.015)


def _static(fit: Fit, rng: Generator, combine: Callable) -> Verdict:
    def record() -> pd.DataFrame:
        a, b = 2 + moves(rng), 3 + moves(rng)
        return pd.DataFrame({"a": a, "b": b, "y": combine(a, b)})

    train = record()
    deviation = 0.03 * train.y.std()
    return within(error(fit(noisy(train, rng, deviation)), record()) / deviation, 0, 1)


@case
def ratio_of_inputs(fit: Fit, rng: Generator) -> Verdict:
    """Keep both inputs of a static ratio. The figure is the error over the noise."""
    return _static(fit, rng, np.divide)


@case
def difference_of_inputs(fit: Fit, rng: Generator) -> Verdict:
    """Keep those of a static difference."""
    return _static(fit, rng, np.subtract)


@case
def measured_temperature(fit: Fit, rng: Generator) -> Verdict:
    """Keep a good sensor upstream, although it tells the output's future."""

    def record() -> pd.DataFrame:
        heater = moves(rng)
        T = 5 * lag(heater, 8) + 2 * coloured(rng, N, 0.97)
        return pd.DataFrame({"heater": heater, "T": T + rng.normal(0, 0.01, N), "y": lag(T, 0, 6)})

    return within(error(fit(noisy(record(), rng, 0.03)), record()), 0, 0.05)


@case
def late_product(fit: Fit, rng: Generator) -> Verdict:
    """Keep two inputs about zero that act only as a product."""

    def record() -> pd.DataFrame:
        a, b, c = (moves(rng) for _ in range(3))
        return pd.DataFrame({"a": a, "b": b, "c": c, "y": lag(a * b, 4, 8) + lag(c, 6)})

    return within(error(fit(noisy(record(), rng, 0.02)), record()), 0, 0.04)


@case
def rounded_curve(fit: Fit, rng: Generator) -> Verdict:
    """Keep a smooth input whose rounded square is the output."""

    def record() -> pd.DataFrame:
        u = 40 + 15 * lag(lag(moves(rng), 5), 5)
        return pd.DataFrame({"u": u, "other": moves(rng), "y": np.round(0.02 * u**2, 1)})

    return within(error(fit(record()), record()), 0, 0.2)


def _leak(fit: Fit, rng: Generator, n: int, formula: Callable) -> Verdict:
    u = moves(rng, n)
    X = noisy(
        pd.DataFrame({"u": u, "y": 3 + 2 * lag(u, 6, 2) + 0.2 * coloured(rng, n, 0.9)}), rng, 0.05
    )
    used = fit(X.assign(extra=formula(X.y))).delay_
    return float("extra" in used), list(used) == ["u"]


@case
def quick_average(fit: Fit, rng: Generator) -> Verdict:
    """Leave out a filter of the output, however light."""
    return _leak(fit, rng, N, lambda y: y.ewm(alpha=0.8).mean())


@case
def late_average(fit: Fit, rng: Generator) -> Verdict:
    """Leave out an average that starts late in the record."""
    return _leak(fit, rng, 6000, lambda y: y.rolling(10).mean().where(y.index >= 4000, 0))


@case
def wandering_tag(fit: Fit, rng: Generator) -> Verdict:
    """Leave out a random walk that does nothing."""
    n = 2000
    steam, feed = 50 + 30 * steps(rng, n, 60), 11 + 3 * steps(rng, n, 60)
    y = lag(lag(9 * np.sqrt(steam), 15, 5) - 3 * lag(feed, 15, 18), 4, 0) + 50
    X = pd.DataFrame({"steam": steam, "feed": feed, "walk": rng.normal(size=n).cumsum(), "y": y})
    used = fit(noisy(X, rng, 0.15)).delay_
    return float("walk" in used), list(used) == ["steam", "feed"]


@case
def one_step_test(fit: Fit, rng: Generator) -> Verdict:
    """Find the dead time from one step."""
    u = np.r_[np.zeros(10), np.ones(200)]
    X = noisy(pd.DataFrame({"u": u, "y": 2 * lag(u, 25, 8)}), rng, 0.01)
    return within(fit(X).delay_.get("u", -1), 7, 9)


def _loop(rng: Generator, manual: np.ndarray) -> pd.DataFrame:
    """Return a lag of gain 2 with a slow load, under PI control where it is not in manual."""
    n = len(manual)
    aims, load, by_hand = steps(rng, n, 200), 0.5 * coloured(rng, n, 0.98), moves(rng, n)
    (u, y), x, total = np.zeros((2, n)), 0.0, 0.0
    for k in range(2, n):
        x = 0.9 * x + 0.2 * u[k - 2]
        y[k] = x + load[k] + 0.02 * rng.normal()
        total = by_hand[k] if manual[k] else total + 0.06 * (aims[k] - y[k])
        u[k] = total + 0.6 * (aims[k] - y[k]) * (not manual[k])
    return pd.DataFrame({"u": u, "y": y})


@case
def pi_control(fit: Fit, rng: Generator) -> Verdict:
    """Learn the plant, whose gain is 2, and not its controller."""
    model = fit(_loop(rng, np.zeros(2000, dtype=bool)))
    return within(gain(model) * (model.delay_["u"] > 0), 1.4, 2.1)


@case
def manual_then_automatic(fit: Fit, rng: Generator) -> Verdict:
    """See a loop that closes late in the record."""
    return within(gain(fit(_loop(rng, np.arange(10_000) < 4000))), 1.85, 2.15)


@case
def slow_noise(fit: Fit, rng: Generator) -> Verdict:
    """Find the gain of 2 under slow noise."""
    u = steps(rng, N, 40)
    X = pd.DataFrame({"u": u, "y": 2 * lag(u, 3) + 0.25 * coloured(rng, N, 0.98)})
    return within(gain(fit(X)), 1.9, 2.25)


@case
def drifting_sensor(fit: Fit, rng: Generator) -> Verdict:
    """Replay no drift in a free run."""
    train, test = (pd.DataFrame({"u": u, "y": lag(u, 8)}) for u in (moves(rng), moves(rng)))
    train["y"] += np.linspace(-0.3, 0.3, N)
    return within(error(fit(noisy(train, rng, 0.02)), test), 0, 0.08)


def verdict(name: str, regressor: object, seed: int) -> Verdict:
    """Run a case."""

    def fit(X: pd.DataFrame) -> NARXRegressor:
        return NARXRegressor(regressor, random_state=seed).fit(X, X.y)

    return CASES[name](fit, np.random.default_rng([seed, len(name)]))


def main() -> None:
    """Print how often each case comes out right, and the range of its figure."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 10))
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE")
    parser.add_argument("--jobs", type=int, default=1, help="fits at a time")
    parser.add_argument("--publish", action="store_true", help="write the manual's table")
    args = parser.parse_args()
    rows = []
    for name in args.only:
        rows.append({"Case": name.replace("_", " ")})
        for model, kind in OURS.items():
            one = partial(delayed(verdict), name, kind())
            figures, right = zip(*Parallel(args.jobs)(map(one, range(*args.seeds))), strict=True)
            rows[-1][f"{model}: right"] = f"{sum(right)} of {len(right)}"
            rows[-1][f"{model}: figure"] = f"{min(figures):.3g} to {max(figures):.3g}"
    publish("cases", rows) if args.publish else print(markdown(rows))


if __name__ == "__main__":
    main()
