"""Measure other libraries' free-run errors on the public records.

Usage: python benchmarks/peers.py FOLDER [--family lagged|jax] [--only RECORD ...]

Each fit adds a line to docs/results/peers.csv, and is not repeated while that line is there.
jax-sysid pins an old JAX, so `--family jax` is meant for an environment of its own, which
needs only jax-sysid and pandas.
"""

import argparse
import importlib
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from records import RECORDS, RESULTS, Plant, inputs, load, outputs, publish, rmse

# Takes a test segment's inputs and the outputs of its skipped rows; returns every row's outputs.
Simulator = Callable[[np.ndarray, np.ndarray], np.ndarray]
# Learns from a standardised record; returns a simulator for each way to start, the usual one first.
Peer = Callable[[pd.DataFrame, Plant], list[Simulator]]

MEASURED = RESULTS / "peers.csv"
COLUMNS = ["record", "peer", "rmse", "fit_seconds"]


def fit_peer(
    peer: Peer, train: pd.DataFrame, plant: Plant
) -> list[Callable[[pd.DataFrame], np.ndarray]]:
    """Fit a peer, and return its simulators of test segments in the record's own units."""
    signals, n_inputs = inputs(train) + outputs(train), len(inputs(train))
    mean, std = train[signals].mean().to_numpy(), train[signals].std().to_numpy()

    def standardised(record: pd.DataFrame) -> np.ndarray:
        # In NumPy, since the speed benchmark times this as part of a peer's simulation.
        values = (np.column_stack([record[name].to_numpy() for name in signals]) - mean) / std
        u = values[:, :n_inputs]
        if np.isnan(u).any():
            u[:] = pd.DataFrame(u).ffill().bfill()
        return values

    scaled = pd.DataFrame(standardised(train), columns=signals)
    with warnings.catch_warnings(action="ignore"):
        simulators = peer(scaled.assign(segment=train.segment.to_numpy()), plant)

    def simulate(simulator: Simulator, test: pd.DataFrame) -> np.ndarray:
        u, y = np.hsplit(standardised(test), [n_inputs])
        with warnings.catch_warnings(action="ignore"):
            return simulator(u, y[: plant.skip]) * std[n_inputs:] + mean[n_inputs:]

    return [partial(simulate, simulator) for simulator in simulators]


def measure(peer: Peer, record: str, folder: Path) -> tuple[float, float]:
    """Return the error on the first test segment from the best start, and the fit's CPU seconds."""
    (train, (test, *_)), plant = load(record, folder), RECORDS[record]
    start = time.process_time()
    simulators = fit_peer(peer, train, plant)
    seconds = time.process_time() - start
    errors = [rmse(simulate(test), test[outputs(test)], plant.skip) for simulate in simulators]
    return min(errors), seconds


def measured() -> pd.DataFrame:
    """Return every measurement so far."""
    return pd.read_csv(MEASURED) if MEASURED.exists() else pd.DataFrame(columns=COLUMNS)


def best_peers(folder: Path) -> pd.DataFrame:
    """Return, by record, the best peer measured here, the reference one, and the lower error.

    The reference comes from the folder's scores.csv, if it has one.
    """
    best = measured().sort_values("rmse", kind="stable").drop_duplicates("record")
    best = best.set_index("record").reindex(list(RECORDS))
    best = best.assign(reference_peer="", reference_rmse=np.nan)
    if (folder / "scores.csv").exists():
        scores = pd.read_csv(folder / "scores.csv", index_col="record")
        best = best.assign(reference_peer=scores.best_peer, reference_rmse=scores.peer_rmse)
    return best.assign(known_rmse=best[["rmse", "reference_rmse"]].min(axis=1))


def peer_cells(best: pd.Series) -> dict[str, object]:
    """Return the table cells for one row of `best_peers`, in the record's reporting unit."""
    plant = RECORDS[best.name]

    def cell(error: float, peer: str) -> str:
        return "" if np.isnan(error) else f"{plant.factor * error:.4g} ({peer})"

    return {
        "Record": f"{best.name}, {plant.unit}" if plant.unit else best.name,
        "Best peer, measured": cell(best.rmse, best.peer),
        "Best peer, reference": cell(best.reference_rmse, best.reference_peer),
    }


def main() -> None:
    """Measure what is missing, and write the table of each record's best peer."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the records, as CSV files")
    parser.add_argument("--family", choices=["lagged", "jax"], default="lagged")
    parser.add_argument("--only", nargs="+", choices=RECORDS, metavar="RECORD")
    args = parser.parse_args()
    peers = importlib.import_module(f"peers_{args.family}").PEERS

    for record in args.only or RECORDS:
        for name, peer in peers.items():
            done = measured()
            if ((done.record == record) & (done.peer == name)).any():
                continue
            error, seconds = measure(peer, record, args.folder)
            line = pd.DataFrame([[record, name, f"{error:.5g}", f"{seconds:.2f}"]], columns=COLUMNS)
            line.to_csv(MEASURED, mode="a", header=not MEASURED.exists(), index=False)
            print(f"{record}, {name}: {error:.4g} in {seconds:.1f} s", flush=True)

    rows = [
        peer_cells(best)
        | {"Measured / reference": best.rmse / best.reference_rmse, "Fit, s": best.fit_seconds}
        for _, best in best_peers(args.folder).iterrows()
    ]
    publish("peers", rows)


if __name__ == "__main__":
    main()
