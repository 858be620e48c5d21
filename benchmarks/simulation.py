"""Training for simulation and running free, beside the fastest peers, in one run.

Usage: python benchmarks/simulation.py FOLDER --jax PYTHON

PYTHON is the interpreter of an environment with jax-sysid and pandas.
"""

import argparse
import json
import pickle
import tempfile
import time
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from peers import best_peers, fit_peer, measured
from peers_lagged import PEERS
from records import PLANTS, load, publish, rmse
from scale import OURS, python
from timing import Rows, row, timed

from skfuzzyrec import NARXRegressor

# The rows and candidates that did best, for their time, on training rows that they did not see.
QUICK = {"neuro-fuzzy": (10_000, 2), "MLP": (40_000, 1)}
LADDER = list(product((625, 1250, 2500, 5000), (1, 2)))
AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}


def millivolts(simulate: Callable[..., Any], test: pd.DataFrame) -> float:
    """Return the error of a free run."""
    return 1e3 * rmse(simulate(test), test.y, PLANTS["silverbox"].skip)


def beside_fastcan(folder: Path) -> Rows:
    """Train on Silverbox, and run free."""
    (train, (test, _)), plant = load("silverbox", folder), PLANTS["silverbox"]
    start = time.perf_counter()
    peers = {"fastcan d3 sim": fit_peer(PEERS["fastcan d3 sim"], train, plant)[0]}
    their_fit, their_error = time.perf_counter() - start, millivolts(*peers.values(), test)
    peers["SysIdentPy d3"] = fit_peer(PEERS["SysIdentPy d3"], train, plant)[0]
    fastest = min(peers, key=lambda name: timed(peers[name], test))
    train, test = train[["u", "y"]], test[["u", "y"]]
    for name, own in OURS.items():
        (size, count), given = QUICK[name], {"horizon": None, **plant.lags}
        model = NARXRegressor(own(random_state=0), n_candidates=count, **given)
        times = timed(model.fit, train[:size], train.y[:size]), their_fit
        job = f"Silverbox fit, {name}, given lags, n_candidates={count}, {size:,} rows"
        yield row(job, "fastcan d3 sim", times, (millivolts(model.simulate, test), their_error))
        for kind, settings in ("given lags", given), ("no settings", {}):
            model = NARXRegressor(own(random_state=0), **settings).fit(train, train.y)
            errors = millivolts(model.simulate, test), millivolts(peers[fastest], test)
            for part in test[:200], test:
                times = tuple(
                    timed(run, part) / len(part) for run in (model.simulate, peers[fastest])
                )
                job = f"Silverbox free run, {name}, {kind}, a step of {len(part):,}"
                yield row(job, fastest, times, errors if part is test else ())
            yield row("The same on AVX2", fastest, (on_avx2(model, test) / len(test), times[1]))


def on_avx2(model: NARXRegressor, test: pd.DataFrame) -> float:
    """Return the time of a free run that is compiled without AVX-512."""
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump((model, test), file)
        file.flush()
        code = f"import pickle, timing; model, test = pickle.load(open({file.name!r}, 'rb'))\n"
        code += "model.simulate(test); print(timing.timed(model.simulate, test))"
        return float(python(code, **AVX2)[1])


def beside_jax(folder: Path, interpreter: str) -> Rows:
    """Time the smallest fit that reaches jax-sysid's best known error."""
    for record in "silverbox", "wiener_hammerstein":
        own = measured().query("record == @record and peer.str.contains('jax')")
        peer, known = own.peer[own.rmse.idxmin()], best_peers(folder).loc[record]
        code = "import json, pathlib, time, peers, peers_jax; start = time.perf_counter()\n"
        code += f"error, _ = peers.measure(peers_jax.PEERS[{peer!r}], {record!r}, "
        code += f"pathlib.Path({str(folder.resolve())!r}))\n"
        code += "print(json.dumps([error, time.perf_counter() - start]))"
        error, theirs = json.loads(python(code, interpreter)[1].splitlines()[-1])
        goal = 1e3 * min(error, known.reference_rmse if "jax" in known.reference_peer else error)
        train, (test, *_) = load(record, folder)
        train, test = train[["u", "y"]], test[["u", "y"]]
        for name, kind in OURS.items():
            for size, count in LADDER:
                model = NARXRegressor(kind(random_state=0), n_candidates=count)
                seconds = timed(model.fit, train[:size], train.y[:size])
                if (error := millivolts(model.simulate, test)) <= goal:
                    break
            job = f"{record} fit, {name}, n_candidates={count}, {size:,} rows"
            yield row(job, "jax-sysid neural", (seconds, theirs), (error, goal))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the records, as CSV files")
    parser.add_argument("--jax", required=True, metavar="PYTHON")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    publish("simulation", [*beside_fastcan(args.folder), *beside_jax(args.folder, args.jax)])
