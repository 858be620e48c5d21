"""Known physics, rules, regimes, adaptation and predictive control, on generated plants.

Usage: python benchmarks/putting_to_work.py [TABLE ...]
"""

import copy
import runpy
import sys
import time
from pathlib import Path

import numpy as np
from accuracy import OURS
from joblib import Parallel, delayed
from records import publish, rmse
from scipy.optimize import lsq_linear

from skfuzzyrec import NARXRegressor
from skfuzzyrec.control import Rollouts, initial_state
from skfuzzyrec.inspection import operating_regimes

PLANTS = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "plants.py"))
KNOWN = {
    "valves": {"monotonic_cst": {"main": 1, "trim": 1}},
    "overflowing": {"bounds": {"y": (0, 2)}},
    "silo": {"integrating": "y"},
}
Table = list[dict[str, object]]


def _ratio(plant: str, model: str, seed: int) -> float:
    (train, _), (test, clean) = PLANTS[plant](150, seed), PLANTS[plant](1000, 99)
    lags = {"input_lags": 2} if plant == "valves" else {}  # or the weak input is dropped
    fits = (
        NARXRegressor(OURS[model](), n_candidates=8, random_state=0, **known, **lags).fit(
            train, train.y
        )
        for known in (KNOWN[plant], {})
    )
    informed, plain = (rmse(fit.simulate(test, warm_up=20), clean, 20) for fit in fits)
    return informed / plain


def physics() -> Table:
    """Measure the error with true knowledge over that without, on 8 records of 150 rows."""
    rows = []
    for plant, known in KNOWN.items():
        rows.append({"Setting": f"`{next(iter(known))}`"})
        for model in OURS:
            ratios = Parallel(-1)(delayed(_ratio)(plant, model, seed) for seed in range(8))
            rows[-1][model] = float(np.exp(np.log(ratios).mean()))
    return rows


def _adapted(plant: NARXRegressor, gain: float, spoilt: bool, seed: int) -> float:
    drift = np.interp(np.arange(1500), [0, 1000], [1, gain])
    record = PLANTS["two_tanks"](1500, seed, gain=drift)[0]
    test = PLANTS["two_tanks"](1000, 9, gain=gain)[0]
    record.loc[[500] * spoilt, "level"] = -9999.0
    after, before = (
        rmse(own.set_params(horizon=20).predict(test), test.level, 100)
        for own in (copy.deepcopy(plant).partial_fit(record), copy.deepcopy(plant))
    )
    return after / before


def _move(plant: NARXRegressor, n: int = 20) -> float:
    """Return the milliseconds of one bounded Gauss-Newton move, with its state update."""
    rollouts, x, plan, times = Rollouts(plant, n), initial_state(plant), np.ones(n), []
    moves = np.eye(n) - np.eye(n, k=-1)
    for _ in range(200):
        start = time.perf_counter()
        outputs, slopes = rollouts.run(x, plan[:, None])
        G = slopes[:, 0, :, 0]
        wanted = np.r_[1.5 - outputs[:, 0] + G @ plan, plan[0], np.zeros(n - 1)]
        plan = lsq_linear(np.vstack([G, moves]), wanted, (0.3, 1.3), method="bvls").x
        x = rollouts.update(x, plan[:1], outputs[0])[0]
        times.append(time.perf_counter() - start)
    return 1e3 * float(np.median(times))


def two_tanks() -> Table:
    """Fit two tanks, whose gain is twice the pump; read the regimes, control them and adapt."""
    train, rows = PLANTS["two_tanks"]()[0], []
    cases = {
        "Steady": (1, False),
        "One -9999": (1, True),
        "Gain +50%": (1.5, False),
        "Gain -50%": (0.5, False),
    }
    for model, kind in OURS.items():
        for name, settings in {"no settings": {}, "`horizon=1`": {"horizon": 1}}.items():
            plant = NARXRegressor(kind(), random_state=0, **settings).fit(train, train.level)
            regimes = operating_regimes(plant, train)
            truth = np.array([2 * point["pump"] for point in regimes.points])
            worst = np.abs(regimes.gains.ravel() / truth - 1).max()
            rows.append(
                {
                    "Model": f"{model}, {name}",
                    "Worst gain of a regime": f"{worst:.0%}",
                    "Move, ms": _move(plant),
                }
            )
            for case, own in cases.items():
                rows[-1][case] = max(
                    Parallel(-1)(delayed(_adapted)(plant, *own, seed) for seed in (3, 4))
                )
    return rows


if __name__ == "__main__":
    for table in physics, two_tanks:
        if table.__name__ in (sys.argv[1:] or [table.__name__]):
            publish(table.__name__, table())
