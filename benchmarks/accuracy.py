"""Free-run accuracy on the public records, beside the peers.

Usage: python benchmarks/accuracy.py FOLDER [--jobs N] [--only NAME ...]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from peers import fit_peer
from peers_lagged import PEERS
from records import PLANTS, load, markdown, publish, rmse

from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXRegressor, SVRNeuroFuzzyRegressor

OURS = {"neuro-fuzzy": SVRNeuroFuzzyRegressor, "MLP": AdaptiveSlopeMLPRegressor}
AUTO = {"output_lags": "auto", "input_lags": "auto", "delay": "auto"}
SEEDS = range(3)


def measure(
    record: str, folder: Path, model: str, seed: int = 0, auto: bool = False
) -> list[float]:
    """Return the fit's time, then the error on each test segment."""
    (train, tests), plant = load(record, folder), PLANTS[record]
    start = time.perf_counter()
    if model in OURS:
        lags = AUTO if auto else plant.lags
        narx = NARXRegressor(OURS[model](random_state=seed), horizon=None, group="segment", **lags)
        simulate = narx.fit(train, train.y).simulate
    else:
        simulate = fit_peer(PEERS[model], train, plant)[0]
    seconds = time.perf_counter() - start
    return [seconds] + [plant.factor * rmse(simulate(test), test.y, plant.skip) for test in tests]


def main() -> None:
    """Run every model on every record, and write the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the records, as CSV files")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=PLANTS, help="print these records alone")
    args = parser.parse_args()
    records = args.only or list(PLANTS)
    runs = [(peer, 0, False) for peer in PEERS]
    runs += [(model, seed, auto) for model in OURS for auto in (False, True) for seed in SEEDS]

    summary, detail, ratios = [], [], {}
    for record in records:
        jobs = (delayed(measure)(record, args.folder, *run) for run in runs)
        results = dict(zip(runs, Parallel(args.jobs)(jobs), strict=True))
        best = min(PEERS, key=lambda peer: results[peer, 0, False][1])
        peer = results[best, 0, False]
        row = {
            "Record": record,
            "Unit": PLANTS[record].unit,
            "Best peer": f"{_errors(peer)} ({best})",
        }
        for model in OURS:
            given, auto = (
                np.array([results[model, seed, own] for seed in SEEDS]) for own in (False, True)
            )
            row[model] = _errors(np.median(given, axis=0))
            row[f"{model} ratio"] = float(np.median(given[:, 1]) / peer[1])
            row[f"{model} fit, s"] = float(np.median(given[:, 0]))
            for label, own in (model, given), (f"{model}, auto lags", auto):
                ratios.setdefault(label, []).append(
                    [np.median(own[:, 1]) / peer[1], np.isinf(own[:, 1:]).sum()]
                )
        summary.append(row)
        detail.append({"Record": record} | {name: results[name, 0, False][1] for name in PEERS})
        print(
            markdown([row]),
            {label: own[-1][0].round(2) for label, own in ratios.items()},
            flush=True,
        )

    totals = [
        {
            "Model": label,
            "Geometric mean of the ratios": float(np.exp(np.log(np.array(own)[:, 0]).mean())),
            "Worst ratio": float(np.array(own)[:, 0].max()),
            "Runs that diverged": int(np.array(own)[:, 1].sum()),
        }
        for label, own in ratios.items()
    ]
    if args.only:
        print(markdown(totals))
    else:
        for name, rows in ("accuracy", summary), ("accuracy_totals", totals), ("peers", detail):
            publish(name, rows)


def _errors(result: list[float]) -> str:
    return " / ".join(f"{error:.3g}" for error in result[1:])


if __name__ == "__main__":
    main()
