"""Other plants, dirty data, few rules, interval coverage and false alarms.

Usage: python benchmarks/robustness.py FOLDER [TABLE ...]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import OURS, SEEDS
from joblib import Parallel, delayed
from peers import fit_peer
from peers_lagged import PEERS
from records import PLANTS, RECORDS, Plant, load, outputs, publish, rmse
from scipy.signal import butter, lfilter
from sklearn.linear_model import LinearRegression

from skfuzzyrec import NARXRegressor, SVRNeuroFuzzyRegressor
from skfuzzyrec.datasets import make_chan
from skfuzzyrec.diagnostics import validate
from skfuzzyrec.uncertainty import PredictionIntervals

GENERATED = {
    "hysteresis": Plant(3, 3, 1, 20),
    "saturation": Plant(3, 3, 1, 20),
    "integrator": Plant(3, 3, 1, 20),
    "dead time": Plant(3, 3, 9, 20),
    "output noise": Plant(3, 3, 1, 20),
}


def generate(name: str, seed: int, n: int = 1000) -> pd.DataFrame:
    """Return a record with sensor noise of 2% of the output's spread, or 25% for "output noise"."""
    rng = np.random.default_rng(seed)
    u = lfilter(*butter(2, 0.12), rng.normal(0, 3, n))
    if name == "hysteresis":  # a Bouc-Wen element before a lag
        z = np.zeros(n)
        for k, move in enumerate(np.diff(u), 1):
            z[k] = z[k - 1] + move - 0.7 * abs(move) * z[k - 1] - 0.3 * move * abs(z[k - 1])
        y = lfilter([0, 0.4], [1, -0.6], u - 0.8 * z)
    elif name == "saturation":
        y = lfilter([0, 0.12, 0.1], [1, -1.45, 0.67], np.clip(u, -0.6, 0.9))
    elif name == "integrator":  # a motor with quadratic drag, under an input of zero mean
        u, speed = lfilter([1, -1], [1, -0.97], u), np.zeros(n)
        for k in range(1, n):
            speed[k] = 0.8 * speed[k - 1] - 0.05 * speed[k - 1] * abs(speed[k - 1]) + 0.2 * u[k - 1]
        y = speed.cumsum()
    elif name == "dead time":
        y = lfilter([0] * 9 + [0.15], [1, -0.85], u + 0.3 * u**2)
    else:
        y = np.tanh(lfilter([0, 0.1, 0.1], [1, -1.3, 0.5], u))
    noise = (0.25 if name == "output noise" else 0.02) * y.std()
    return pd.DataFrame({"u": u, "y": y + rng.normal(0, noise, n), "segment": 0})


def free_run_error(
    regressor: object, train: pd.DataFrame, test: pd.DataFrame, plant: Plant
) -> float:
    """Fit with no settings, and return the error of a free run."""
    model = NARXRegressor(regressor, group="segment").fit(train, train.y)
    return rmse(model.simulate(test, warm_up=plant.skip), test.y, plant.skip)


def median_error(
    kind: type, trains: list[pd.DataFrame], test: pd.DataFrame, plant: Plant, **options: int
) -> float:
    """Return the median error over seeds, with a training record for each."""
    jobs = (
        delayed(free_run_error)(kind(random_state=seed, **options), train, test, plant)
        for seed, train in enumerate(trains)
    )
    return float(np.median(Parallel(-1)(jobs)))


def generated(_: Path) -> list[dict[str, object]]:
    """Plants that played no part in choosing the defaults."""
    rows = []
    for name, plant in GENERATED.items():
        train, test, errors = generate(name, 0), generate(name, 1), {}
        for label, peer in PEERS.items():
            runs = (simulate(test) for simulate in fit_peer(peer, train, plant))
            errors[label] = min(rmse(run, test.y, plant.skip) for run in runs)
        best = min(errors, key=errors.__getitem__)
        ours = {
            f"{model} ratio": median_error(kind, [train] * 3, test, plant) / errors[best]
            for model, kind in OURS.items()
        }
        rows.append(
            {
                "Plant": name,
                "Linear ARX": errors["linear ARX"],
                "Best peer": f"{errors[best]:.3g} ({best})",
            }
            | ours
        )
    return rows


def steam(folder: Path) -> list[dict[str, object]]:
    """Four outputs simulated jointly from four inputs, with no settings."""
    train, (test,) = load("daisy_steam_generator", folder)
    outputs, errors = ["y1", "y2", "y3", "y4"], {}
    for name, regressor in (
        {"linear ARX": LinearRegression()} | {k: v(random_state=0) for k, v in OURS.items()}
    ).items():
        simulated = (
            NARXRegressor(regressor, group="segment")
            .fit(train, train[outputs])
            .simulate(test, warm_up=20)
        )
        errors[name] = np.array([rmse(simulated[y], test[y], 20) for y in outputs])
    return [
        {"Model": name}
        | dict(zip(outputs, own, strict=True))
        | {"Mean ratio to ARX": np.mean(own / errors["linear ARX"])}
        for name, own in errors.items()
    ]


def spoilt(train: pd.DataFrame, fault: str, seed: int) -> pd.DataFrame:
    """Return the record with 5% of each signal missing, or spikes in 0.5% of the outputs."""
    rng, train = np.random.default_rng(seed), train.copy()
    if fault == "missing":
        train[["u", "y"]] = train[["u", "y"]].mask(rng.random((len(train), 2)) < 0.05)
    elif fault == "spikes":
        rows = rng.choice(train.index, round(0.005 * len(train) + 0.01), replace=False)
        train.loc[rows, "y"] += 10 * train.y.std() * rng.choice([-1, 1], len(rows))
    return train


def dirty(folder: Path) -> list[dict[str, object]]:
    """Measure the rise in the error on clean test data, as the median of five seeds."""
    rows = []
    for record in "cascaded_tanks", "dc_motor_generator":
        train, (test,) = load(record, folder)
        for model, kind in OURS.items():
            clean, *errors = (
                median_error(
                    kind, [spoilt(train, fault, seed) for seed in range(5)], test, PLANTS[record]
                )
                for fault in ("none", "missing", "spikes")
            )
            rises = {
                name: f"{error / clean - 1:+.0%}"
                for name, error in zip(("5% missing", "0.5% spikes"), errors, strict=True)
            }
            rows.append({"Record": record, "Model": model, "Clean RMSE": clean} | rises)
    return rows


def rule_count(folder: Path) -> list[dict[str, object]]:
    """Free-run error against `max_rules`."""
    rows = []
    for record in "cascaded_tanks", "dc_motor_generator":
        train, (test,) = load(record, folder)
        errors = {
            f"{n} rules" if n > 1 else "1 rule": median_error(
                SVRNeuroFuzzyRegressor, [train] * len(SEEDS), test, PLANTS[record], max_rules=n
            )
            for n in (1, 2, 3, 5, 8, 12)
        }
        rows.append({"Record": record} | errors)
    return rows


def _coverage(intervals: PredictionIntervals, test: object, Y: np.ndarray) -> list[float]:
    shares = []
    for horizon in 1, 5, 20:
        lower, _, upper = intervals.predict(test, horizon)
        shares.append(np.mean(((lower <= Y) & (upper >= Y))[~np.isnan(lower + Y)]))
    return shares


def _record_coverage(record: str, folder: Path) -> tuple[str, list[float]]:
    train, (test, *_) = load(record, folder)
    head, spare, names = train[: len(train) * 2 // 3], train[len(train) * 2 // 3 :], outputs(train)
    model = NARXRegressor(group="segment", n_candidates=8, random_state=0).fit(head, head[names])
    shares = _coverage(PredictionIntervals(model, spare), test, test[names].to_numpy())
    return f"{record} ({len(test):,} rows)", shares


def coverage(folder: Path) -> list[dict[str, object]]:
    """Measure the share inside nominal 90% intervals."""
    shares = {}
    for p in 0.5, 0.8, 1.0:
        results = []
        for seed in range(10):
            train, spare, test = (
                make_chan(n, p=p, random_state=3 * seed + i)
                for i, n in enumerate((1000, 1000, 5000))
            )
            results.append(
                _coverage(
                    PredictionIntervals(
                        NARXRegressor(output_lags=2, horizon=1).fit(train.record), spare.record
                    ),
                    test.record,
                    test.y,
                )
            )
        shares[f"system (35), p = {p:g}"] = np.mean(results, axis=0)
    shares |= Parallel(-1)(delayed(_record_coverage)(record, folder) for record in RECORDS)
    return [
        {"Record": name}
        | {f"Horizon {h}": f"{s:.1%}" for h, s in zip((1, 5, 20), own, strict=True)}
        for name, own in shares.items()
    ]


def false_alarms(_: Path) -> list[dict[str, object]]:
    """How often each test rejects the true model at the 5% level, in 1,000 records of 600 rows."""
    rng, rows = np.random.default_rng(0), []

    def record(kind: str, n: int) -> pd.DataFrame:
        u, e = rng.normal(size=(2, n))
        u = {
            "smooth": lfilter([0.1], [1, -1.8, 0.81], u),
            "steps": np.repeat(u[: n // 10], 10),
        }.get(kind, u)
        return pd.DataFrame(
            {"u": u, "y": lfilter([0, 1], [1, -0.5], u) + lfilter([1], [1, -0.5], e)}
        )

    for kind in "white", "smooth", "steps":
        model = NARXRegressor(
            LinearRegression(), output="y", output_lags=1, input_lags=1, delay=1
        ).fit(record(kind, 10**6))
        reports = [validate(model, record(kind, 600), horizons=[1]) for _ in range(1000)]
        rates = {
            test.name: np.mean([r.tests[i].pvalue < 0.05 for r in reports])
            for i, test in enumerate(reports[0].tests)
        }
        rates["Verdict"] = np.mean([bool(report.failed) for report in reports])
        rows.append({"Input": kind} | {name: f"{rate:.1%}" for name, rate in rates.items()})
    return rows


if __name__ == "__main__":
    for table in generated, steam, dirty, rule_count, coverage, false_alarms:
        if table.__name__ in (sys.argv[2:] or [table.__name__]):
            publish(table.__name__, table(Path(sys.argv[1])))
